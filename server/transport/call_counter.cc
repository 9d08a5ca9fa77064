#include "server/transport/call_counter.h"

#include <algorithm>
#include <utility>

namespace rnsign::server {
namespace {

enum FrameType : uint8_t { kHeaders = 1, kResetStream = 3, kContinuation = 9 };
constexpr uint8_t kEndStream = 1;

uint32_t BigEndian(ByteView bytes) {
  uint32_t value = 0;
  for (const uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

}  // namespace

std::optional<CallCounter::Frame> CallCounter::Direction::TakeHeader(ByteView& bytes) {
  while (bytes.size() > to_skip) {
    header[filled++] = bytes[to_skip];
    bytes = bytes.subspan(to_skip + 1);
    to_skip = 0;
    if (filled < header.size()) continue;
    filled = 0;
    to_skip = BigEndian(ByteView(header).first(3));
    return Frame{to_skip, header[3], header[4], BigEndian(ByteView(header).last(4)) & 0x7fff'ffff};
  }
  to_skip -= std::exchange(bytes, {}).size();
  return std::nullopt;
}

CallCounter::Noted CallCounter::NoteReceived(ByteView bytes, size_t most_calls) {
  const size_t calls_before = calls();
  ByteView rest = bytes;
  size_t frames = 0;
  while (calls() - calls_before < most_calls) {
    const std::optional<Frame> frame = received_.TakeHeader(rest);
    if (!frame) break;
    ++frames;
    // Whatever its number: gRPC passes over some that are out of order, and not over others.
    if (frame->type == kHeaders && !bytes_by_stream_.contains(frame->stream))
      Grow(frame->stream, kCallBytes);
    if ((frame->type == kHeaders || frame->type == kContinuation) &&
        bytes_by_stream_.contains(frame->stream))
      Grow(frame->stream, frame->length * kBytesPerHeaderByte);
    if (frame->type == kResetStream) End(frame->stream);
    const bool is_long = frame->length >= kLongFrameBytes;
    if (std::exchange(is_in_long_frame_, is_long) || is_long) break;
  }
  return {bytes.size() - rest.size(), frames, calls() - calls_before};
}

void CallCounter::NoteSent(ByteView bytes) {
  while (const std::optional<Frame> frame = sent_.TakeHeader(bytes)) {
    if (frame->type == kResetStream ||
        (frame->type == kHeaders && (frame->flags & kEndStream) != 0))
      End(frame->stream);
  }
}

void CallCounter::Grow(uint32_t stream, size_t bytes) {
  size_t& own = bytes_by_stream_[stream];
  const size_t added = std::min(bytes, kMostBytesOfOneCall - own);
  own += added;
  bytes_ += added;
}

void CallCounter::End(uint32_t stream) {
  if (const auto ended = bytes_by_stream_.extract(stream)) {
    ++ended_calls_;
    ended_bytes_ += ended.mapped();
  }
}

void CallCounter::ForgetEnded() {
  bytes_ -= ended_bytes_;
  ended_calls_ = ended_bytes_ = 0;
}

}  // namespace rnsign::server
