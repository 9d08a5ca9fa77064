// A job's input files, read in parts that can be decoded apart from each other.
#pragma once

#include <deque>
#include <filesystem>

#include "core/file.h"
#include "core/hash.h"
#include "pki/issue/entry.h"

namespace rnsign::issue {

// Whole objects of one source.
struct Part {
  std::string_view source;
  bool starts_source;
  size_t lines_before;
  double fraction_read;
  absl::StatusOr<std::string> bytes;
};

// Gives: at least one entry for each part, numbered by line alone.
std::vector<Entry> Decode(const std::vector<Part>& parts);

class Sources {
 public:
  // `paths` are files, folders, pipes, or "-" for standard input. `ours` are the job's own outputs,
  // which are passed over. What can be read only once is copied to `spool_folder`.
  static absl::StatusOr<Sources> Open(const std::vector<std::string>& paths,
                                      const std::vector<std::filesystem::path>& ours,
                                      const std::filesystem::path& spool_folder);

  // SHA-256 over that of each source, in hex.
  const std::string& fingerprint() const { return fingerprint_; }

  // Gives a few hundred requests' worth, and nothing at the end. Fails there if the sources no
  // longer have their fingerprint.
  absl::StatusOr<std::vector<Part>> Next();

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
    bool is_first = true, is_text = false, is_in_junk = false;
    std::string held;  // Read, and not yet part of a part.
    Hasher hasher{Hash::kSha256};
  };
  class Lister;

  Sources() = default;

  Part NextPart();
  absl::StatusOr<std::string> ReadPart(const Source& source);

  std::deque<Source> sources_;
  std::string fingerprint_;
  size_t total_bytes_ = 0;

  size_t next_ = 0;
  size_t bytes_read_ = 0;
  Cursor cursor_;
  Hasher hasher_{Hash::kSha256};
};

}  // namespace rnsign::issue
