// Which files of a key folder are what. NAME.pem is version 1 of the key NAME, and NAME/2.pem is
// its version 2. Beside 2.pem may stand its dates, 2.dates, and its certificate, 2.crt.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/keys/key_file.h"

namespace rnsign {

// "dates" sorts before every key file's extension, so a tool that copies a folder in order brings a
// version's dates before the version.
inline constexpr const char* kDatesExtension = ".dates";
inline constexpr const char* kCertificateExtension = ".crt";

inline std::filesystem::path DatesFileOf(std::filesystem::path key_file) {
  return key_file.replace_extension(kDatesExtension);
}

// In lower case.
std::string Extension(const std::filesystem::path& file);
bool HasKeyExtension(const std::filesystem::path& file);
// True of a link that leads nowhere too, and of what may not be looked at.
bool IsThere(const std::filesystem::path& path);

struct VersionFiles {
  // NAME.crt at the top of the folder is a common name for other things, such as a CA's
  // certificate.
  bool HasCertificateAtTopOf(const std::filesystem::path& folder) const {
    return certificate == folder / certificate.filename();
  }

  std::string name;
  uint32_t version;
  std::filesystem::path key;
  std::filesystem::path certificate;  // Empty if there is none.
};

// By name and version; with `only`, just that key's. Skips hidden entries and follows links, as a
// Kubernetes Secret volume needs. Skips and logs the files that belong to no version.
absl::StatusOr<std::vector<VersionFiles>> ListKeyFolder(const std::filesystem::path& folder,
                                                        const KeyFileOptions& options,
                                                        std::optional<std::string_view> only);

// The key files of `folder` that are links to `file`, directly or through other links.
absl::StatusOr<std::vector<std::filesystem::path>> LinksThrough(const std::filesystem::path& folder,
                                                                const std::filesystem::path& file);

}  // namespace rnsign
