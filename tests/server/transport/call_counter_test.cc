#include "server/transport/call_counter.h"

#include <catch2/generators/catch_generators.hpp>

#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

using server::CallCounter;

// Its payload looks like more frames, in case the counter loses its place.
std::string Http2Frame(char type, char flags, char stream, size_t length = 0) {
  return std::string{
             0,     static_cast<char>(length >> 8), static_cast<char>(length), type, flags, 0, 0, 0,
             stream} +
         std::string(length, '\1');
}

TEST_CASE("Open calls are counted however the bytes are cut", "[server]") {
  constexpr char kData = 0, kHeaders = 1, kReset = 3, kContinuation = 9, kEndStream = 1;
  const size_t cut = GENERATE(1, 2, 7, 9, 10, 100'000);
  CallCounter counter;
  size_t frames = 0;
  const auto pass = [&](bool received, std::string_view bytes) {
    for (size_t at = 0; at < bytes.size(); at += cut) {
      ByteView part = AsBytes(bytes.substr(at, cut));
      if (!received) counter.NoteSent(part);
      while (received && !part.empty()) {
        const CallCounter::Noted noted = counter.NoteReceived(part, /*most_calls=*/1);
        frames += noted.frames;
        part = part.subspan(noted.bytes);
      }
    }
  };
  pass(true, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
  for (const char stream : std::array<char, 4>{1, 3, 5, 7})
    pass(true, Http2Frame(kHeaders, 0, stream, 10) + Http2Frame(kData, kEndStream, stream, 300));
  const size_t each = CallCounter::kCallBytes + 10 * CallCounter::kBytesPerHeaderByte;
  CHECK(frames == 8);
  CHECK(counter.bytes() == 4 * each);

  pass(false, Http2Frame(kHeaders, 0, 1, 5) + Http2Frame(kData, 0, 1, 500));
  counter.ForgetEnded();
  CHECK(counter.calls() == 4);
  pass(false, Http2Frame(kHeaders, kEndStream, 1, 5) + Http2Frame(kReset, 0, 3, 4));
  pass(true, Http2Frame(kReset, 0, 5, 4));
  CHECK(counter.calls() == 4);
  counter.ForgetEnded();
  CHECK(counter.calls() == 1);
  CHECK(counter.bytes() == each);

  pass(true, Http2Frame(kContinuation, 0, 7, 16'000));
  CHECK(counter.bytes() == CallCounter::kMostBytesOfOneCall);
}

TEST_CASE("Calls are counted whatever their numbers, and a turn ends after some", "[server]") {
  std::string bytes = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
  for (const char stream : std::array<char, 3>{100, 1, 3})
    bytes += Http2Frame(/*type=*/1, 0, stream, 10);
  CallCounter counter;
  const size_t noted = counter.NoteReceived(AsBytes(bytes), /*most_calls=*/2).bytes;
  CHECK(noted == 24 + 19 + 9);
  CHECK(counter.calls() == 2);
  CHECK(counter.NoteReceived(AsBytes(bytes).subspan(noted), 2).bytes == bytes.size() - noted);
  CHECK(counter.calls() == 3);
}

TEST_CASE("The payload of a long frame shares a piece with no other payload", "[server]") {
  std::string bytes = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
  for (const size_t length : {10, 5000, 6000, 20, 30})
    bytes += Http2Frame(/*type=*/0, 0, 1, length);
  CallCounter counter;
  std::vector<size_t> pieces;
  for (ByteView rest = AsBytes(bytes); !rest.empty(); rest = rest.subspan(pieces.back()))
    pieces.push_back(counter.NoteReceived(rest, /*most_calls=*/1).bytes);
  CHECK(pieces == std::vector<size_t>{24 + 9 + 10 + 9, 5000 + 9, 6000 + 9, 20 + 9 + 30});
}

}  // namespace
}  // namespace rnsign::testing
