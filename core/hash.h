// SHA-1 and SHA-2.
#pragma once

#include <absl/strings/escaping.h>
#include <openssl/sha.h>

#include <array>

#include "core/algorithm.h"
#include "core/bytes.h"
#include "core/status.h"

namespace rnsign {

inline constexpr size_t kMaxDigestBytes = 64;

struct HashInfo {
  const char* name;  // As OpenSSL and people know it.
  size_t bytes;
};

constexpr HashInfo Describe(Hash hash) {
  constexpr std::array<HashInfo, 5> kHashes = {
      {{"SHA-1", 20}, {"SHA-224", 28}, {"SHA-256", 32}, {"SHA-384", 48}, {"SHA-512", 64}}};
  return kHashes.at(static_cast<size_t>(hash));
}

constexpr size_t DigestBytes(Algorithm algorithm) {
  return Describe(Describe(algorithm).hash).bytes;
}

inline absl::Status CheckDigestLength(Algorithm algorithm, size_t bytes) {
  const HashInfo hash = Describe(Describe(algorithm).hash);
  if (bytes == hash.bytes) return absl::OkStatus();
  return Invalid("the digest has ", bytes, " bytes, and one of ", hash.name, " has ", hash.bytes);
}

// Hashes one message after another, and never allocates.
class Hasher {
 public:
  explicit Hasher(Hash hash);

  size_t digest_bytes() const { return Describe(hash_).bytes; }

  Hasher& Update(ByteView bytes);
  // Ends this message and starts the next. The view is valid until the next `Finish`.
  ByteView Finish();

 private:
  void Start();

  Hash hash_;
  union {
    SHA_CTX sha1_;
    SHA256_CTX sha256_;
    SHA512_CTX sha512_;
  };
  std::array<uint8_t, kMaxDigestBytes> digest_{};
};

inline std::string HashOf(Hash hash, std::string_view bytes) {
  return std::string(AsText(Hasher(hash).Update(AsBytes(bytes)).Finish()));
}

inline std::string Sha256Hex(std::string_view bytes) {
  return absl::BytesToHexString(HashOf(Hash::kSha256, bytes));
}

}  // namespace rnsign
