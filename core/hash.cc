// EVP allocates for every message, which costs as much as hashing a short one. The older
// functions run the same assembly on a state that we own.
#include "core/hash.h"

namespace rnsign {

Hasher::Hasher(Hash hash) : hash_(hash) { Start(); }

void Hasher::Start() {
  switch (hash_) {
    case Hash::kSha1:
      SHA1_Init(&sha1_);
      break;
    case Hash::kSha224:
      SHA224_Init(&sha256_);
      break;
    case Hash::kSha256:
      SHA256_Init(&sha256_);
      break;
    case Hash::kSha384:
      SHA384_Init(&sha512_);
      break;
    case Hash::kSha512:
      SHA512_Init(&sha512_);
      break;
  }
}

Hasher& Hasher::Update(ByteView bytes) {
  switch (hash_) {
    case Hash::kSha1:
      SHA1_Update(&sha1_, bytes.data(), bytes.size());
      break;
    case Hash::kSha224:
    case Hash::kSha256:
      SHA256_Update(&sha256_, bytes.data(), bytes.size());
      break;
    case Hash::kSha384:
    case Hash::kSha512:
      SHA512_Update(&sha512_, bytes.data(), bytes.size());
      break;
  }
  return *this;
}

ByteView Hasher::Finish() {
  switch (hash_) {
    case Hash::kSha1:
      SHA1_Final(digest_.data(), &sha1_);
      break;
    case Hash::kSha224:
    case Hash::kSha256:
      SHA256_Final(digest_.data(), &sha256_);
      break;
    case Hash::kSha384:
    case Hash::kSha512:
      SHA512_Final(digest_.data(), &sha512_);
      break;
  }
  Start();
  return {digest_.data(), digest_bytes()};
}

}  // namespace rnsign
