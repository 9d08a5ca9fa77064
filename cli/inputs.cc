#include "cli/inputs.h"

#include <absl/strings/ascii.h>

namespace rnsign::cli {

void Inputs::AddFlags(CLI::App& command) {
  auto* named = AddOption(command, "FILE", "", files, "Files, or - for standard input");
  auto* by_line =
      command.add_flag("--lines", lines, "A message per line of standard input")->excludes(named);
  command.add_flag("--hex", hex, "The lines are hex")->needs(by_line);
  command.add_flag("--digest", digest, "The lines are hex digests")->needs(by_line);
  command.parse_complete_callback([this] {
    if (!lines && files.empty()) throw CLI::RequiredError("FILE or --lines");
  });
}

LineDigester::LineDigester(LineReader reader, LineFormat format, Algorithm algorithm)
    : reader_(std::move(reader)),
      format_(format),
      algorithm_(algorithm),
      hasher_(Describe(algorithm).hash) {}

absl::StatusOr<bool> LineDigester::Next() {
  decoded_.clear();
  digits_ = 0;
  stray_.reset();
  RNSIGN_ASSIGN(const bool found, reader_.Next([&](ByteView part) {
    if (format_ == LineFormat::kText) {
      hasher_.Update(part);
    } else {
      TakeHex(part);
    }
  }));
  digest_ = FinishLine();
  return found;
}

void LineDigester::TakeHex(ByteView text) {
  for (const char c : AsText(text)) {
    if (c == ' ' || c == '\t') continue;
    if (!absl::ascii_isxdigit(c)) {
      stray_ = stray_.value_or(c);
      continue;
    }
    const uint8_t digit = absl::ascii_isdigit(c) ? c - '0' : absl::ascii_tolower(c) - 'a' + 10;
    if (digits_++ % 2 == 1) decoded_.push_back(high_digit_ << 4 | digit);
    high_digit_ = digit;
  }
  if (format_ == LineFormat::kHexMessage) hasher_.Update(decoded_);
  decoded_.resize(format_ == LineFormat::kHexMessage ? 0
                                                     : std::min(decoded_.size(), kMaxDigestBytes));
}

absl::StatusOr<ByteView> LineDigester::FinishLine() {
  const ByteView hashed = format_ == LineFormat::kHexDigest ? ByteView() : hasher_.Finish();
  if (stray_) return Invalid(Quote({&*stray_, 1}), " is not a hex digit");
  if (digits_ % 2 != 0) return Invalid("it has an odd number of hex digits");
  if (format_ != LineFormat::kHexDigest) return hashed;
  RNSIGN_TRY(CheckDigestLength(algorithm_, digits_ / 2));
  return ByteView(decoded_);
}

absl::StatusOr<std::vector<uint8_t>> DigestOfFile(const std::string& path, Algorithm algorithm) {
  RNSIGN_ASSIGN(File file, path == "-" ? File::StandardInput() : File::OpenToRead(path));
  Hasher hasher(Describe(algorithm).hash);
  for (std::vector<uint8_t> buffer(size_t{1} << 16);;) {
    RNSIGN_ASSIGN(const ByteView chunk, file.Read(buffer));
    if (chunk.empty()) break;
    hasher.Update(chunk);
  }
  const ByteView digest = hasher.Finish();
  return std::vector(digest.begin(), digest.end());
}

}  // namespace rnsign::cli
