// The certificates that an operator names for revocation, before any is looked up.
#pragma once

#include <absl/functional/function_ref.h>

#include <deque>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "core/status.h"

namespace rnsign::revocation {

struct Target {
  std::string serial;
  std::string_view source;  // The file that named it, if one did.
  // Of one that was given as a certificate.
  std::string_view issuer;  // Whole DER.
  uint64_t fingerprint = 0;
  // Of one that was given as a short run of hex digits, as a device's name could be too.
  std::string digits;
};

// The lines of a list, without quotes around them, and apart from empty ones and comments. An error
// of `visit` ends the reading. "-" is standard input.
absl::Status ForEachItem(const std::string& path,
                         absl::FunctionRef<absl::Status(std::string_view item, size_t line)> visit);

class Targets {
 public:
  // Each argument is a serial, a file or folder of certificates, or a file with a serial a line,
  // which "-" reads from standard input. The chain that follows a certificate is left out.
  // Any argument that cannot be read is an error. `arguments` must outlast the result.
  absl::Status Read(const std::vector<std::string>& arguments,
                    const std::filesystem::path& database);

  const std::deque<Target>& list() const { return list_; }

 private:
  // Gives false, and adds nothing, for a file that does not start with a serial.
  absl::StatusOr<bool> ReadSerials(const std::string& path);
  absl::Status ReadCertificates(const std::string& path,
                                const std::vector<std::filesystem::path>& ours);

  std::deque<Target> list_;
  std::set<std::string> issuers_;
};

}  // namespace rnsign::revocation
