// What sign and verify read, and its digests.
#pragma once

#include <optional>
#include <string>

#include "cli/commands.h"
#include "core/hash.h"
#include "core/line_reader.h"

namespace rnsign::cli {

enum class LineFormat : uint8_t { kText, kHexMessage, kHexDigest };

// Files, or the lines of standard input.
struct Inputs {
  void AddFlags(CLI::App& command);
  LineFormat format() const {
    return digest ? LineFormat::kHexDigest : hex ? LineFormat::kHexMessage : LineFormat::kText;
  }

  std::vector<std::string> files;
  bool lines = false, hex = false, digest = false;
};

class LineDigester {
 public:
  LineDigester(LineReader reader, LineFormat format, Algorithm algorithm);

  // Moves to the next line. Gives false when there is none; an error is the input's as a whole.
  absl::StatusOr<bool> Next();
  // An error is this line's alone.
  const absl::StatusOr<ByteView>& digest() const { return digest_; }

 private:
  void TakeHex(ByteView text);
  absl::StatusOr<ByteView> FinishLine();

  LineReader reader_;
  LineFormat format_;
  Algorithm algorithm_;
  Hasher hasher_;
  absl::StatusOr<ByteView> digest_;

  // Of the current line, when it is hex.
  std::vector<uint8_t> decoded_;
  size_t digits_ = 0;
  uint8_t high_digit_ = 0;
  std::optional<char> stray_;
};

// "-" is standard input.
absl::StatusOr<std::vector<uint8_t>> DigestOfFile(const std::string& path, Algorithm algorithm);

}  // namespace rnsign::cli
