// Follows the headers of a connection's HTTP/2 frames (RFC 9113, section 4.1) to learn how many
// calls are open. gRPC shows the server a call only once it has spent the memory for it, and never
// says how much.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "core/bytes.h"

namespace rnsign::server {

// It only counts: gRPC judges whether the frames make sense. Not thread-safe.
class CallCounter {
 public:
  // What gRPC keeps for a call. Measured, with room to spare.
  static constexpr size_t kCallBytes = size_t{24} << 10;
  // One byte of compressed metadata can stand for a whole entry, up to gRPC's limit on them all.
  static constexpr size_t kBytesPerHeaderByte = 192;
  static constexpr size_t kMostBytesOfOneCall = size_t{72} << 10;

  static constexpr size_t kLongFrameBytes = 4096;

  struct Noted {
    size_t bytes = 0, frames = 0, calls = 0;
  };

  // The bytes may be cut anywhere. It stops once `most_calls` calls have begun in them, and where
  // the payload of a long frame begins or has ended, so that this can have a buffer of its own.
  Noted NoteReceived(ByteView bytes, size_t most_calls);
  void NoteSent(ByteView bytes);
  // Until this, calls that have ended still count.
  void ForgetEnded();

  size_t calls() const { return bytes_by_stream_.size() + ended_calls_; }
  size_t bytes() const { return bytes_; }

 private:
  struct Frame {
    size_t length;
    uint8_t type, flags;
    uint32_t stream;
  };

  struct Direction {
    // Takes bytes up to the end of the next frame's header, or else all.
    std::optional<Frame> TakeHeader(ByteView& bytes);

    size_t to_skip = 0;
    std::array<uint8_t, 9> header{};
    size_t filled = 0;
  };

  void Grow(uint32_t stream, size_t bytes);
  void End(uint32_t stream);

  Direction received_{.to_skip = 24};  // A client begins with a fixed preface.
  Direction sent_;
  bool is_in_long_frame_ = false;
  std::map<uint32_t, size_t> bytes_by_stream_;
  size_t bytes_ = 0;
  size_t ended_calls_ = 0, ended_bytes_ = 0;
};

}  // namespace rnsign::server
