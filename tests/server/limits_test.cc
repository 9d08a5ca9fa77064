// Quotas and the roster, with no threads and no real time.
#include <deque>

#include "server/grpc/roster.h"
#include "server/policy/quota.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;
using server::Roster;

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

struct NotedCall final : server::OpenCall {
  void Abort() override { aborted = true; }
  void Retire() override { retired = true; }

  bool aborted = false, retired = false;
};

TEST_CASE("The call that has gone longest without reading is the one to be dropped", "[server]") {
  constexpr size_t kQuarter = Roster::kMaxUnsentBytes / 4;
  Roster roster;
  NotedCall reading, stalled;
  const auto first = Must(roster.Enter(reading));
  const auto second = Must(roster.Enter(stalled));
  for (const auto place : {first, first, second, second}) roster.AddUnsent(place, kQuarter);
  roster.NoteSent(first, kQuarter);
  roster.AddUnsent(second, kQuarter);
  CHECK_FALSE(stalled.aborted);
  roster.AddUnsent(first, 1);
  CHECK((stalled.aborted && !reading.aborted));
  roster.NoteSent(second, kQuarter);
  CHECK(roster.totals().unsent_bytes == kQuarter + Roster::kLeastCharge);
  for (const auto place : {first, second}) roster.Leave(place);
  CHECK(roster.totals().unsent_bytes + roster.totals().calls == 0);
}

TEST_CASE("Streams are limited in number and in age", "[server]") {
  Roster roster;
  std::deque<NotedCall> calls;
  NotedCall extra;
  for (size_t i = 0; i < Roster::kMaxStreams; ++i) {
    if (i == Roster::kMaxStreamsOfOneCaller) CHECK_FALSE(roster.EnterStream(extra, 0, {}).ok());
    Must(
        roster.EnterStream(calls.emplace_back(), i / Roster::kMaxStreamsOfOneCaller, Time(i * 1s)));
  }
  CHECK(absl::IsUnavailable(roster.EnterStream(extra, 9, {}).status()));
  CHECK(roster.Enter(extra).ok());
  roster.RetireStreams(Time(10s));
  CHECK(std::ranges::count(calls, true, &NotedCall::retired) == 10);
  CHECK(roster.Drain(0s) == Roster::kMaxStreams + 1);
  CHECK((calls.back().retired && !extra.retired));
  CHECK(absl::IsUnavailable(roster.Enter(extra).status()));
}

}  // namespace
}  // namespace rnsign::testing
