// What a key is certified for: key usage and extended key usage (RFC 5280, sections 4.2.1.3 and
// 4.2.1.12). The members of the second are called purposes.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "pki/x509/oids.h"
#include "pki/x509/signature.h"

namespace rnsign::x509 {

// Bits of the first byte of a key usage.
inline constexpr uint8_t kDigitalSignature = 0x80;
inline constexpr uint8_t kContentCommitment = 0x40;
inline constexpr uint8_t kKeyEncipherment = 0x20;
inline constexpr uint8_t kDataEncipherment = 0x10;
inline constexpr uint8_t kKeyAgreement = 0x08;
inline constexpr uint8_t kKeyCertSign = 0x04;
inline constexpr uint8_t kCrlSign = 0x02;

struct KeyUsageInfo {
  std::string_view name;
  uint8_t bit;
};

// Those that a leaf may have.
inline constexpr std::array<KeyUsageInfo, 5> kKeyUsages = {{
    {"digital_signature", kDigitalSignature},
    {"content_commitment", kContentCommitment},
    {"key_encipherment", kKeyEncipherment},
    {"data_encipherment", kDataEncipherment},
    {"key_agreement", kKeyAgreement},
}};

struct PurposeInfo {
  std::string_view name, oid;
  uint8_t needs_one_of;  // Of the key usages.
};

inline constexpr std::array<PurposeInfo, 6> kPurposes = {{
    {"server_auth", oid::kServerAuth, kDigitalSignature | kKeyEncipherment | kKeyAgreement},
    {"client_auth", oid::kClientAuth, kDigitalSignature | kKeyAgreement},
    {"code_signing", oid::kCodeSigning, kDigitalSignature},
    {"email_protection", oid::kEmailProtection,
     kDigitalSignature | kContentCommitment | kKeyEncipherment | kKeyAgreement},
    {"time_stamping", oid::kTimeStamping, kDigitalSignature | kContentCommitment},
    {"ocsp_signing", oid::kOcspSigning, kDigitalSignature | kContentCommitment},
}};

using Purposes = std::vector<std::string>;  // Object identifiers. With none, there is no limit.

struct Usage {
  bool Has(std::string_view purpose) const { return std::ranges::count(purposes, purpose) > 0; }
  // Explains why verifiers would reject it for one of its purposes.
  absl::Status CheckForClients() const;

  uint8_t key_usage = 0;
  Purposes purposes;
  bool purposes_are_critical = false;
};

// The key usages that a type of key can have: RFC 3279, 4055, 8410 and 8813.
uint8_t KeyUsagesOf(KeyKind kind);

// Whether a certificate with those purposes serves for this one, or lets a leaf below it serve.
bool Covers(const Purposes& purposes, std::string_view purpose);

// As a profile writes them, with commas between.
std::string NameKeyUsages(uint8_t bits);
std::string NamePurposes(const Purposes& purposes);

}  // namespace rnsign::x509
