// Reads lines of any length in constant memory.
#pragma once

#include <absl/functional/function_ref.h>

#include "core/file.h"
#include "core/text.h"

namespace rnsign {

// A line ends at LF or CRLF, or at the end of the file. A leading byte order mark is dropped, and
// one for UTF-16 makes the text be read as its UTF-8. All other bytes are kept.
class LineReader {
 public:
  // `before_waiting` runs whenever the file has nothing to read yet. `after_reading` sees each
  // stretch of text, before any line of it is passed on.
  explicit LineReader(
      File file, std::function<absl::Status(const File&)> before_waiting = nullptr,
      std::function<void(ByteView text, size_t file_bytes)> after_reading = nullptr);

  // Passes the next line to `part`, in any number of parts. Gives false when there is none.
  absl::StatusOr<bool> Next(absl::FunctionRef<void(ByteView)> part);
  // The same, keeping only the first `limit` bytes.
  absl::StatusOr<bool> Next(std::string& line, size_t limit);

 private:
  absl::Status Refill();

  File file_;
  std::function<absl::Status(const File&)> before_waiting_;
  std::function<void(ByteView, size_t)> after_reading_;
  TextDecoder decoder_;
  std::vector<uint8_t> raw_;
  SecretBytes text_;
  ByteView unread_;
  bool ended_ = false;
};

}  // namespace rnsign
