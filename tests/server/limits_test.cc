// Quotas and open calls, with no threads and no real time.
#include <deque>

#include "server/grpc/open_calls.h"
#include "server/policy/quota.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;
using server::OpenCalls;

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
  constexpr size_t kQuarter = OpenCalls::kMaxUnsentBytes / 4;
  OpenCalls open_calls;
  NotedCall reading, stalled;
  const auto first = Must(open_calls.Enter(reading));
  const auto second = Must(open_calls.Enter(stalled));
  for (const auto handle : {first, first, second, second}) open_calls.AddUnsent(handle, kQuarter);
  open_calls.NoteSent(first, kQuarter);
  open_calls.AddUnsent(second, kQuarter);
  CHECK_FALSE(stalled.aborted);
  open_calls.AddUnsent(first, 1);
  CHECK((stalled.aborted && !reading.aborted));
  open_calls.NoteSent(second, kQuarter);
  CHECK(open_calls.totals().unsent_bytes == kQuarter + OpenCalls::kLeastCharge);
  for (const auto handle : {first, second}) open_calls.Leave(handle);
  CHECK(open_calls.totals().unsent_bytes + open_calls.totals().calls == 0);
}

TEST_CASE("Streams are limited in number and in age", "[server]") {
  OpenCalls open_calls;
  std::deque<NotedCall> calls;
  NotedCall extra;
  for (size_t i = 0; i < OpenCalls::kMaxStreams; ++i) {
    if (i == OpenCalls::kMaxStreamsOfOneCaller)
      CHECK_FALSE(open_calls.EnterStream(extra, 0, {}).ok());
    Must(open_calls.EnterStream(calls.emplace_back(), i / OpenCalls::kMaxStreamsOfOneCaller,
                                Time(i * 1s)));
  }
  CHECK(absl::IsUnavailable(open_calls.EnterStream(extra, 9, {}).status()));
  CHECK(open_calls.Enter(extra).ok());
  open_calls.RetireStreams(Time(10s));
  CHECK(std::ranges::count(calls, true, &NotedCall::retired) == 10);
  CHECK(open_calls.Drain(0s) == OpenCalls::kMaxStreams + 1);
  CHECK((calls.back().retired && !extra.retired));
  CHECK(absl::IsUnavailable(open_calls.Enter(extra).status()));
}

TEST_CASE("A stream that ends gives its place back", "[server]") {
  OpenCalls open_calls;
  NotedCall call;
  for (size_t i = 0; i <= OpenCalls::kMaxStreams; ++i)
    open_calls.Leave(Must(open_calls.EnterStream(call, /*caller=*/1, {})));
  CHECK(open_calls.totals().calls == 0);
}

}  // namespace
}  // namespace rnsign::testing
