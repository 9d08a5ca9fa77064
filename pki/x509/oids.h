// Object identifiers, as the content of their DER.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace rnsign::oid {

// The first two arcs share a byte. Each later one is in base 128, with the top bit set on all its
// digits but the last.
template <uint32_t kFirst, uint32_t kSecond, uint32_t... kRest>
inline constexpr auto kEncoded = [] {
  struct {
    std::array<char, 16> bytes{40 * kFirst + kSecond};
    size_t size = 1;
  } encoded;
  for (const uint32_t arc : {kRest...}) {
    for (int shift = 28; shift >= 0; shift -= 7) {
      if (shift == 0 || arc >> shift != 0)
        encoded.bytes[encoded.size++] =
            static_cast<char>((arc >> shift & 0x7f) | (shift == 0 ? 0 : 0x80));
    }
  }
  return encoded;
}();

template <uint32_t... kArcs>
inline constexpr std::string_view kOf(kEncoded<kArcs...>.bytes.data(), kEncoded<kArcs...>.size);

// Keys.
inline constexpr auto kRsa = kOf<1, 2, 840, 113549, 1, 1, 1>;
inline constexpr auto kRsaPss = kOf<1, 2, 840, 113549, 1, 1, 10>;
inline constexpr auto kEc = kOf<1, 2, 840, 10045, 2, 1>;
inline constexpr auto kP256 = kOf<1, 2, 840, 10045, 3, 1, 7>;
inline constexpr auto kP384 = kOf<1, 3, 132, 0, 34>;
inline constexpr auto kP521 = kOf<1, 3, 132, 0, 35>;
inline constexpr auto kEd25519 = kOf<1, 3, 101, 112>;
inline constexpr auto kMgf1 = kOf<1, 2, 840, 113549, 1, 1, 8>;

// Attributes.
inline constexpr auto kCommonName = kOf<2, 5, 4, 3>;
inline constexpr auto kCountry = kOf<2, 5, 4, 6>;
inline constexpr auto kEmailAddress = kOf<1, 2, 840, 113549, 1, 9, 1>;
inline constexpr auto kExtensionRequest = kOf<1, 2, 840, 113549, 1, 9, 14>;
inline constexpr auto kMicrosoftExtensionRequest = kOf<1, 3, 6, 1, 4, 1, 311, 2, 1, 14>;

// Extensions.
inline constexpr auto kSubjectKeyId = kOf<2, 5, 29, 14>;
inline constexpr auto kKeyUsage = kOf<2, 5, 29, 15>;
inline constexpr auto kSubjectAltName = kOf<2, 5, 29, 17>;
inline constexpr auto kBasicConstraints = kOf<2, 5, 29, 19>;
inline constexpr auto kNameConstraints = kOf<2, 5, 29, 30>;
inline constexpr auto kCrlDistributionPoints = kOf<2, 5, 29, 31>;
inline constexpr auto kPolicies = kOf<2, 5, 29, 32>;
inline constexpr auto kAuthorityKeyId = kOf<2, 5, 29, 35>;
inline constexpr auto kExtendedKeyUsage = kOf<2, 5, 29, 37>;
inline constexpr auto kAuthorityInfoAccess = kOf<1, 3, 6, 1, 5, 5, 7, 1, 1>;

// Within extensions.
inline constexpr auto kServerAuth = kOf<1, 3, 6, 1, 5, 5, 7, 3, 1>;
inline constexpr auto kClientAuth = kOf<1, 3, 6, 1, 5, 5, 7, 3, 2>;
inline constexpr auto kOcsp = kOf<1, 3, 6, 1, 5, 5, 7, 48, 1>;
inline constexpr auto kCaIssuers = kOf<1, 3, 6, 1, 5, 5, 7, 48, 2>;

}  // namespace rnsign::oid
