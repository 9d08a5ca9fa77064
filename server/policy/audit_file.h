// The file of the audit log. It follows its path when it is renamed, removed or truncated.
#pragma once

#include <string>

#include "core/status.h"

namespace rnsign::server {

// For one thread at a time.
class AuditFile {
 public:
  explicit AuditFile(std::string path) : path_(std::move(path)) {}
  AuditFile(const AuditFile&) = delete;
  AuditFile& operator=(const AuditFile&) = delete;
  ~AuditFile();

  // Opens the file that is at the path now, unless that is open.
  absl::Status FollowPath();
  // False of a pipe that has room for a short line at most.
  bool HasRoom();
  // Needs: whole lines.
  absl::Status Append(std::string lines);

 private:
  const std::string path_;
  int descriptor_ = -1;
  int spare_ = -1;  // Given up for the next file, so that the limit of open files is no obstacle.
  bool ends_in_mid_line_ = false;
};

}  // namespace rnsign::server
