// The mechanisms of PKCS#11 that rnsign's six algorithms can serve.
#pragma once

#include <optional>

#include "client/pkcs11/cryptoki.h"
#include "core/algorithm.h"

namespace rnsign::pkcs11 {

struct Mechanism {
  // Whether it can be that algorithm.
  constexpr bool Covers(const AlgorithmInfo& algorithm) const {
    return algorithm.padding == padding && algorithm.hash == hash.value_or(algorithm.hash);
  }

  CK_MECHANISM_TYPE type;
  Padding padding;
  std::optional<Hash> hash;  // Of the message. Without one, the caller has hashed it.
};

inline constexpr std::array<Mechanism, 8> kMechanisms = {{
    {CKM_RSA_PKCS, Padding::kPkcs1, std::nullopt},
    {CKM_SHA256_RSA_PKCS, Padding::kPkcs1, Hash::kSha256},
    {CKM_SHA384_RSA_PKCS, Padding::kPkcs1, Hash::kSha384},
    {CKM_SHA512_RSA_PKCS, Padding::kPkcs1, Hash::kSha512},
    {CKM_RSA_PKCS_PSS, Padding::kPss, std::nullopt},
    {CKM_SHA256_RSA_PKCS_PSS, Padding::kPss, Hash::kSha256},
    {CKM_SHA384_RSA_PKCS_PSS, Padding::kPss, Hash::kSha384},
    {CKM_SHA512_RSA_PKCS_PSS, Padding::kPss, Hash::kSha512},
}};

// Null for any other.
inline const Mechanism* FindMechanism(CK_MECHANISM_TYPE type) {
  const auto* found = std::ranges::find(kMechanisms, type, &Mechanism::type);
  return found == kMechanisms.end() ? nullptr : found;
}

// `algorithms` is as in `ObjectRecord`.
constexpr bool Allows(uint32_t algorithms, const Mechanism& mechanism) {
  return std::ranges::any_of(kAlgorithms, [&](const AlgorithmInfo& info) {
    return mechanism.Covers(info) && (algorithms >> static_cast<int>(info.algorithm) & 1) != 0;
  });
}

class MechanismList {
 public:
  // Of those that a key with these algorithms can use.
  constexpr explicit MechanismList(uint32_t algorithms = 0) {
    for (const Mechanism& mechanism : kMechanisms) {
      if (Allows(algorithms, mechanism)) types_[size_++] = mechanism.type;
    }
  }

  std::span<const CK_MECHANISM_TYPE> types() const { return {types_.data(), size_}; }

 private:
  std::array<CK_MECHANISM_TYPE, kMechanisms.size()> types_{};
  size_t size_ = 0;
};

}  // namespace rnsign::pkcs11
