// EVP allocates for every message, which costs as much as hashing a short one. The older
// functions run the same assembly on a state that we own.
#include "core/hash.h"

namespace rnsign {

Hasher::Hasher(Hash hash) : hash_(hash) { Start(); }

void Hasher::Start() {
  if (hash_ == Hash::kSha1) SHA1_Init(&sha1_);
  if (hash_ == Hash::kSha224) SHA224_Init(&sha256_);
  if (hash_ == Hash::kSha256) SHA256_Init(&sha256_);
  if (hash_ == Hash::kSha384) SHA384_Init(&sha512_);
  if (hash_ == Hash::kSha512) SHA512_Init(&sha512_);
}

Hasher& Hasher::Update(ByteView bytes) {
  if (hash_ == Hash::kSha1) {
    SHA1_Update(&sha1_, bytes.data(), bytes.size());
  } else if (hash_ <= Hash::kSha256) {
    SHA256_Update(&sha256_, bytes.data(), bytes.size());
  } else {
    SHA512_Update(&sha512_, bytes.data(), bytes.size());
  }
  return *this;
}

ByteView Hasher::Finish() {
  if (hash_ == Hash::kSha1) {
    SHA1_Final(digest_.data(), &sha1_);
  } else if (hash_ <= Hash::kSha256) {
    SHA256_Final(digest_.data(), &sha256_);
  } else {
    SHA512_Final(digest_.data(), &sha512_);
  }
  Start();
  return {digest_.data(), digest_bytes()};
}

}  // namespace rnsign
