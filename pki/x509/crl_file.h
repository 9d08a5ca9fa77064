// Files of CRLs, in PEM or DER.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/status.h"

namespace rnsign::x509 {

inline constexpr std::string_view kCrlBegin = "-----BEGIN X509 CRL-----";
inline constexpr std::string_view kCrlEnd = "-----END X509 CRL-----";

struct CrlFile {
  // Judges by how it starts.
  static bool Resembles(const std::filesystem::path& path);
  // Takes a file that has no such PEM block for DER, unread.
  static absl::StatusOr<CrlFile> Load(const std::filesystem::path& path);

  std::vector<std::string> ders;  // None for an empty file.
  bool is_pem = false;
  bool has_other_blocks = false;
};

}  // namespace rnsign::x509
