// Where a job's certificates go: one file, or a file each in a folder. A record is a certificate,
// with its chain if that was asked for.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "core/status.h"

namespace rnsign::issue {

// Records are visited in order. A folder finds each by its `file`, and one file by its place.
class Output {
 public:
  // Both lock what is there, and create nothing. A folder may hold `manifest` and count as empty.
  // `is_numbered` says whether `FileNameFor` names its files.
  static absl::StatusOr<std::unique_ptr<Output>> OpenFile(const std::filesystem::path& path);
  static absl::StatusOr<std::unique_ptr<Output>> OpenFolder(const std::filesystem::path& path,
                                                            const std::filesystem::path& manifest,
                                                            bool is_numbered);
  virtual ~Output() = default;

  virtual bool was_empty() const = 0;
  // The place of the next record, for a message.
  virtual std::string Where(const std::string& file) const = 0;
  // What an earlier run left there: that many bytes, or all that there are.
  virtual absl::StatusOr<std::optional<std::string>> Peek(const std::string& file,
                                                          size_t bytes) = 0;
  // Moves past a record that is there already.
  virtual void Pass(size_t bytes) = 0;

  // The files that are named as records with a later index than `last`, by that index.
  virtual absl::StatusOr<std::map<size_t, std::string>> FilesAfter(size_t last) const = 0;

  // Needs: this comes before the rest.
  virtual absl::Status Create() = 0;
  // Puts a record in the place of a part of one. The first `kept` bytes of both are the same.
  virtual absl::Status Mend(const std::string& file, std::string_view record, size_t kept) = 0;
  virtual absl::Status Add(const std::string& file, std::string_view record) = 0;
  // Hands all records to the system, or all the way to the disk.
  virtual absl::Status Flush() = 0;
  virtual absl::Status Sync() = 0;
};

// Unique to the index, and made of letters, digits, '.', '_' and '-' whatever the name holds.
std::string FileNameFor(size_t index, std::string_view name);

}  // namespace rnsign::issue
