// Quotas, open calls and summaries, with no threads and no real time.
#include <deque>

#include "program/limited_log.h"
#include "server/grpc/open_calls.h"
#include "server/policy/quota.h"
#include "server/policy/refusal_summaries.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;
using server::OpenCalls;
using server::RefusalSummaries;

TEST_CASE("A quota saves up one second, and lets a larger call run into debt", "[server]") {
  server::Quota quota(128);
  const Time start(1h);
  CHECK(quota.Take(96, start) == 0s);
  CHECK(quota.Take(64, start) == 250ms);
  quota.Refund(32);
  CHECK(quota.Take(64, start) == 0s);
  CHECK(quota.Take(512, start + 500ms) == 500ms);
  CHECK(quota.Take(512, start + 1h) == 0s);
  CHECK(quota.Take(128, start + 1h) == 4s);
}

struct NotedStream final : server::OpenStream {
  void Retire() override { retired = true; }

  bool retired = false;
};

TEST_CASE("A caller's streams are limited in number and in age", "[server]") {
  OpenCalls open_calls;
  std::deque<NotedStream> streams;
  NotedStream extra;
  for (size_t i = 0; i < OpenCalls::kMaxStreamsOfOneCaller; ++i)
    Must(open_calls.EnterStream(streams.emplace_back(), /*caller=*/0, Time(i * 1s)));
  CHECK(absl::IsUnavailable(open_calls.EnterStream(extra, /*caller=*/0, {}).status()));
  Must(open_calls.EnterStream(streams.emplace_back(), /*caller=*/1, Time(1h)));
  CHECK(open_calls.Enter().ok());
  open_calls.RetireStreams(Time(10s));
  CHECK(std::ranges::count(streams, true, &NotedStream::retired) == 10);
  CHECK(open_calls.Drain(0s) == streams.size() + 1);
  CHECK(streams.back().retired);
  CHECK(absl::IsUnavailable(open_calls.Enter()));
}

TEST_CASE("A stream that ends gives its place back", "[server]") {
  OpenCalls open_calls;
  NotedStream stream;
  for (size_t i = 0; i <= OpenCalls::kMaxStreamsOfOneCaller; ++i)
    open_calls.LeaveStream(Must(open_calls.EnterStream(stream, /*caller=*/1, {})));
  CHECK(open_calls.count() == 0);
}

server::AuditRecord Refusal(std::string origin) {
  return {.origin = std::move(origin), .count = 3, .outcome = absl::StatusCode::kPermissionDenied};
}

TEST_CASE("A run of refusals gets a few lines, and then summaries that miss none", "[server]") {
  RefusalSummaries summaries;
  const Time start(1h);
  size_t lines = 0;
  for (int i = 0; i < 1000; ++i) lines += size_t{!summaries.Absorb(Refusal("a"), start)};
  CHECK(lines == RefusalSummaries::kLinesOfRun);
  CHECK_FALSE(summaries.Absorb(Refusal("b"), start));
  CHECK_FALSE(summaries.Absorb({.origin = "a", .outcome = absl::StatusCode::kNotFound}, start));
  for (int i = 0; i < 100; ++i)
    REQUIRE_FALSE(summaries.Absorb({.origin = "a", .signed_count = 1}, start));

  CHECK(summaries.TakeDue(start + 4s).empty());
  const auto due = summaries.TakeDue(start + 5s);
  REQUIRE(due.size() == 1);
  CHECK(due[0].repeats == 1000 - lines);
  CHECK(due[0].count == 3 * due[0].repeats);

  CHECK(summaries.Absorb(Refusal("a"), start + 59s));
  CHECK(summaries.TakeDue(start + 119s).at(0).repeats == 1);
  CHECK_FALSE(summaries.Absorb(Refusal("a"), start + 120s));
}

TEST_CASE("Refusals from ever new origins are summarised too", "[server]") {
  RefusalSummaries summaries;
  size_t lines = 0;
  for (int i = 0; i < 5000; ++i) lines += size_t{!summaries.Absorb(Refusal(std::to_string(i)), {})};
  CHECK(lines == RefusalSummaries::kMaxRuns + RefusalSummaries::kLinesOfRun);
  CHECK(summaries.TakeDue(kNever).at(0).repeats == 5000 - lines);
}

TEST_CASE("A limited log keeps one warning of a kind in an interval, and counts the rest",
          "[server]") {
  const CapturedLog captured;
  LimitedLog log;
  const auto warn = [&](const std::string& kind, std::chrono::seconds time) {
    log.Warn(kind, Time(time), [&] { return absl::StrCat(kind, " at ", time.count()); });
  };
  for (const auto time : {1s, 2s, 10s, 11s}) warn("first", time);
  warn("second", 12s);
  for (const char* kept : {"first at 1\n", "first at 11 (and 2 more", "second at 12\n"})
    CHECK(captured.text().find(kept) != std::string::npos);
  CHECK(std::ranges::count(captured.text(), '\n') == 3);
}

}  // namespace
}  // namespace rnsign::testing
