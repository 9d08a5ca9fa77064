// A job's input files, read in parts that can be decoded apart from each other.
#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <vector>

#include "core/file.h"
#include "core/hash.h"

namespace rnsign::issue {

// Whole objects of one source.
struct Part {
  std::string_view source;
  bool is_pipe = false;
  bool starts_source = false;
  size_t lines_before = 0;
  double fraction_read = 0;
  absl::StatusOr<std::string> bytes;
};

class Sources {
 public:
  // `paths` are files, folders, pipes, or "-" for standard input. `ours` are the job's own outputs,
  // which are passed over. What can be read only once is copied to `spool_folder`.
  static absl::StatusOr<Sources> Open(const std::vector<std::string>& paths,
                                      const std::vector<std::filesystem::path>& ours,
                                      const std::filesystem::path& spool_folder);

  // SHA-256 over that of each source, in hex.
  const std::string& fingerprint() const { return fingerprint_; }

  // Gives a few hundred requests' worth, and nothing at the end. It gives only bytes that went
  // into the fingerprint, and fails where a source has others now.
  absl::StatusOr<std::vector<Part>> Next();
  // Needs: the end has been reached.
  void Rewind();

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
