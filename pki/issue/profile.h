// What certificates say. A request supplies only a subject, its names and a key.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "pki/x509/subtree.h"

namespace rnsign::issue {

inline constexpr size_t kMaxDays = 36'500;

struct Profile {
  // Bits of the first byte of a key usage. One that does not suit a subject's key is left out.
  static constexpr uint8_t kDigitalSignature = 0x80;
  static constexpr uint8_t kContentCommitment = 0x40;
  static constexpr uint8_t kKeyEncipherment = 0x20;
  static constexpr uint8_t kDataEncipherment = 0x10;
  static constexpr uint8_t kKeyAgreement = 0x08;

  size_t days = 365;
  uint8_t key_usage = kDigitalSignature | kKeyEncipherment;
  std::vector<std::string> extended_key_usage;  // Object identifiers, as are the policies.
  std::vector<std::string> policies;
  std::vector<std::string> crl_urls, ocsp_urls, issuer_urls;
  std::optional<std::vector<x509::Subtree>> allowed_names;  // By default, any.
  size_t min_rsa_bits = 2048;
  size_t min_ec_bits = 256;
};

// A profile of `file`, if one is given, or else "server", "client" or "server-client".
absl::StatusOr<Profile> FindProfile(const std::string& name,
                                    const std::filesystem::path& file = {});

}  // namespace rnsign::issue
