#include "core/line_reader.h"

#include <algorithm>

namespace rnsign {

LineReader::LineReader(File file, std::function<absl::Status(const File&)> before_waiting,
                       std::function<void(ByteView, size_t)> after_reading)
    : file_(std::move(file)),
      before_waiting_(std::move(before_waiting)),
      after_reading_(std::move(after_reading)),
      raw_(size_t{1} << 16) {}

absl::Status LineReader::Refill() {
  if (before_waiting_ && !file_.Readable(0)) RNSIGN_TRY(before_waiting_(file_));
  RNSIGN_ASSIGN(const ByteView chunk, file_.Read(raw_));
  text_.clear();
  ended_ = chunk.empty();
  if (ended_) {
    decoder_.Finish(text_);
  } else {
    decoder_.Decode(chunk, text_);
  }
  unread_ = text_;
  if (after_reading_) after_reading_(text_, chunk.size());
  return absl::OkStatus();
}

absl::StatusOr<bool> LineReader::Next(absl::FunctionRef<void(ByteView)> part) {
  bool started = false;
  bool held_return = false;  // A CR is part of the line only if more than the line's end follows.
  while (true) {
    while (unread_.empty() && !ended_) RNSIGN_TRY(Refill());
    if (unread_.empty()) return started;
    started = true;

    const size_t end = AsText(unread_).find('\n');
    const ByteView piece = unread_.first(std::min(end, unread_.size()));
    unread_ = unread_.subspan(std::min(piece.size() + 1, unread_.size()));
    if (!piece.empty()) {
      if (held_return) part(AsBytes("\r"));
      held_return = piece.back() == '\r';
      part(piece.first(piece.size() - size_t{held_return}));
    }
    if (end != std::string_view::npos) return true;
  }
}

absl::StatusOr<bool> LineReader::Next(std::string& line, size_t limit) {
  line.clear();
  return Next([&](ByteView part) { line.append(AsText(part).substr(0, limit - line.size())); });
}

}  // namespace rnsign
