// A job's input files, read in parts that can be decoded apart from each other.
#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <vector>

#include "core/file.h"
#include "core/hash.h"
#include "pki/issue/inputs.h"

namespace rnsign::issue {

// Whether it is "-", for standard input, or a pipe: something that can be read only once.
bool IsPipe(const std::string& path);
// Copies that to a temporary file in `folder`.
absl::StatusOr<File> Spool(const std::string& path, const std::filesystem::path& folder);

class Sources final : public Inputs {
 public:
  // `paths` are files, folders, pipes, or "-" for standard input. `ours` are the job's own outputs,
  // which are passed over. What can be read only once is copied to `spool_folder`.
  static absl::StatusOr<Sources> Open(const std::vector<std::string>& paths,
                                      const std::vector<std::filesystem::path>& ours,
                                      const std::filesystem::path& spool_folder);

  // Over the hash of each source.
  const std::string& fingerprint() const override { return fingerprint_; }
  absl::StatusOr<std::vector<Part>> Next() override;
  void Rewind() override;

 private:
  struct Source {
    std::string name;
    absl::Status problem;
    std::shared_ptr<File> spool;
  };
  // The source that is being read.
  struct Cursor {
    std::shared_ptr<File> file;
    size_t size = 0, offset = 0, lines = 0;
    bool is_first = true, is_text = false, has_junk = false;
    bool has_given = false;  // Whether one of its parts has been passed on.
    std::string held;        // Read, and not yet part of a part.
    Hasher hasher{Hash::kSha256};
  };
  class Lister;

  Sources() = default;

  // Of all that has been read of a source, and of its size.
  using Checkpoint = std::array<uint8_t, 32>;

  Part NextPart(Checkpoint& checkpoint);
  absl::StatusOr<std::string> ReadPart(const Source& source);

  std::deque<Source> sources_;
  std::string fingerprint_;
  std::deque<Checkpoint> checkpoints_;  // One for each part.
  size_t total_bytes_ = 0;

  size_t next_ = 0, parts_read_ = 0;
  size_t bytes_read_ = 0;
  Cursor cursor_;
  Hasher hasher_{Hash::kSha256};
};

}  // namespace rnsign::issue
