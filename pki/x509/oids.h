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
inline constexpr auto kSerialNumber = kOf<2, 5, 4, 5>;
inline constexpr auto kDomainComponent = kOf<0, 9, 2342, 19200300, 100, 1, 25>;
inline constexpr auto kEmailAddress = kOf<1, 2, 840, 113549, 1, 9, 1>;
inline constexpr auto kUnstructuredName = kOf<1, 2, 840, 113549, 1, 9, 2>;
inline constexpr auto kUnstructuredAddress = kOf<1, 2, 840, 113549, 1, 9, 8>;
inline constexpr auto kExtensionRequest = kOf<1, 2, 840, 113549, 1, 9, 14>;
inline constexpr auto kMicrosoftExtensionRequest = kOf<1, 3, 6, 1, 4, 1, 311, 2, 1, 14>;

// Extensions.
inline constexpr auto kSubjectKeyId = kOf<2, 5, 29, 14>;
inline constexpr auto kKeyUsage = kOf<2, 5, 29, 15>;
inline constexpr auto kSubjectAltName = kOf<2, 5, 29, 17>;
inline constexpr auto kIssuerAltName = kOf<2, 5, 29, 18>;
inline constexpr auto kBasicConstraints = kOf<2, 5, 29, 19>;
inline constexpr auto kCrlNumber = kOf<2, 5, 29, 20>;
inline constexpr auto kReasonCode = kOf<2, 5, 29, 21>;
inline constexpr auto kInvalidityDate = kOf<2, 5, 29, 24>;
inline constexpr auto kNameConstraints = kOf<2, 5, 29, 30>;
inline constexpr auto kCrlDistributionPoints = kOf<2, 5, 29, 31>;
inline constexpr auto kPolicies = kOf<2, 5, 29, 32>;
inline constexpr auto kPolicyMappings = kOf<2, 5, 29, 33>;
inline constexpr auto kAuthorityKeyId = kOf<2, 5, 29, 35>;
inline constexpr auto kPolicyConstraints = kOf<2, 5, 29, 36>;
inline constexpr auto kExtendedKeyUsage = kOf<2, 5, 29, 37>;
inline constexpr auto kInhibitAnyPolicy = kOf<2, 5, 29, 54>;
inline constexpr auto kAuthorityInfoAccess = kOf<1, 3, 6, 1, 5, 5, 7, 1, 1>;
inline constexpr auto kAddressBlocks = kOf<1, 3, 6, 1, 5, 5, 7, 1, 7>;
inline constexpr auto kAsNumbers = kOf<1, 3, 6, 1, 5, 5, 7, 1, 8>;
inline constexpr auto kProxyInfo = kOf<1, 3, 6, 1, 5, 5, 7, 1, 14>;
inline constexpr auto kOcspNoCheck = kOf<1, 3, 6, 1, 5, 5, 7, 48, 1, 5>;
inline constexpr auto kNetscapeType = kOf<2, 16, 840, 1, 113730, 1, 1>;
inline constexpr auto kNetscapeComment = kOf<2, 16, 840, 1, 113730, 1, 13>;

// Purposes.
inline constexpr auto kAnyPurpose = kOf<2, 5, 29, 37, 0>;
inline constexpr auto kServerAuth = kOf<1, 3, 6, 1, 5, 5, 7, 3, 1>;
inline constexpr auto kClientAuth = kOf<1, 3, 6, 1, 5, 5, 7, 3, 2>;
inline constexpr auto kCodeSigning = kOf<1, 3, 6, 1, 5, 5, 7, 3, 3>;
inline constexpr auto kEmailProtection = kOf<1, 3, 6, 1, 5, 5, 7, 3, 4>;
inline constexpr auto kTimeStamping = kOf<1, 3, 6, 1, 5, 5, 7, 3, 8>;
inline constexpr auto kOcspSigning = kOf<1, 3, 6, 1, 5, 5, 7, 3, 9>;

// Within other extensions.
inline constexpr auto kHardwareModuleName = kOf<1, 3, 6, 1, 5, 5, 7, 8, 4>;
inline constexpr auto kSmtpUtf8Mailbox = kOf<1, 3, 6, 1, 5, 5, 7, 8, 9>;
inline constexpr auto kUserPrincipalName = kOf<1, 3, 6, 1, 4, 1, 311, 20, 2, 3>;
inline constexpr auto kOcsp = kOf<1, 3, 6, 1, 5, 5, 7, 48, 1>;
inline constexpr auto kCaIssuers = kOf<1, 3, 6, 1, 5, 5, 7, 48, 2>;

// Within OCSP responses.
inline constexpr auto kBasicOcspResponse = kOf<1, 3, 6, 1, 5, 5, 7, 48, 1, 1>;
inline constexpr auto kSha1 = kOf<1, 3, 14, 3, 2, 26>;

}  // namespace rnsign::oid
