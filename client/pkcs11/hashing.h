// The three hashes that rnsign signs with, by their names in PKCS#11. They are Boost's, as the
// program may have an OpenSSL of its own, or none.
#pragma once

#include <boost/hash2/sha2.hpp>

#include <variant>

#include "client/pkcs11/cryptoki.h"
#include "core/algorithm.h"

namespace rnsign::pkcs11 {

struct HashNames {
  Hash hash;
  size_t bytes;
  CK_MECHANISM_TYPE mechanism;
  CK_RSA_PKCS_MGF_TYPE mask;
};

inline constexpr std::array<HashNames, 3> kHashes = {{
    {Hash::kSha256, 32, CKM_SHA256, CKG_MGF1_SHA256},
    {Hash::kSha384, 48, CKM_SHA384, CKG_MGF1_SHA384},
    {Hash::kSha512, 64, CKM_SHA512, CKG_MGF1_SHA512},
}};

// Null for any other.
inline const HashNames* FindHash(CK_MECHANISM_TYPE mechanism) {
  const auto* found = std::ranges::find(kHashes, mechanism, &HashNames::mechanism);
  return found == kHashes.end() ? nullptr : found;
}

// One digest in the making.
class Hashing {
 public:
  // Needs: one of `kHashes`.
  explicit Hashing(Hash hash = Hash::kSha256) {
    if (hash == Hash::kSha384) state_ = boost::hash2::sha2_384();
    if (hash == Hash::kSha512) state_ = boost::hash2::sha2_512();
  }

  size_t result_bytes() const { return kHashes[state_.index()].bytes; }

  void Add(std::string_view data) {
    std::visit([&](auto& state) { state.update(data.data(), data.size()); }, state_);
  }
  // Writes `result_bytes`.
  void Finish(void* digest) {
    std::visit(
        [&](auto& state) { std::ranges::copy(state.result(), static_cast<uint8_t*>(digest)); },
        state_);
  }

  // The hash in progress as bytes, to be copied out or overwritten by such a copy.
  std::span<std::byte> state() {
    return std::visit([](auto& state) { return std::as_writable_bytes(std::span(&state, 1)); },
                      state_);
  }
  Hash hash() const { return kHashes[state_.index()].hash; }

 private:
  std::variant<boost::hash2::sha2_256, boost::hash2::sha2_384, boost::hash2::sha2_512> state_;
};

}  // namespace rnsign::pkcs11
