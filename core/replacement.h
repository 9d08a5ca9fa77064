// Replaces a file that others read, of any size. Whenever the writer or the machine stops, they see
// the old contents or the new, and never a part.
#pragma once

#include "core/file.h"

namespace rnsign {

class Replacement {
 public:
  // Waits for any other replacement of that file to end. A link is followed, and stays.
  static absl::StatusOr<Replacement> Begin(const std::filesystem::path& path);

  Replacement(Replacement&& other) noexcept;
  Replacement& operator=(Replacement&&) = delete;
  // Without `Commit`, the file stays as it was.
  ~Replacement();

  const std::filesystem::path& path() const { return path_; }

  absl::Status Write(std::string_view bytes);
  // The new file has the old one's mode, and its owner too where that is permitted.
  absl::Status Commit();

 private:
  Replacement(std::filesystem::path path, std::filesystem::path draft_path, File draft)
      : path_(std::move(path)), draft_path_(std::move(draft_path)), draft_(std::move(draft)) {}

  absl::Status Blame(const absl::Status& status) const;

  std::filesystem::path path_;
  std::filesystem::path draft_path_;  // Empty once the draft is no longer ours.
  File draft_;
};

}  // namespace rnsign
