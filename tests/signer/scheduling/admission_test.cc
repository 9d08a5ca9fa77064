// Which calls the queue takes, in made-up time.
#include "signer/scheduling/admission.h"

#include "tests/support/fake_machine.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

TEST_CASE_METHOD(
    FakeMachine,
    "A call that is bound to miss its deadline is refused, and one with time is signed",
    "[signer]") {
  REQUIRE_OK(TryToStart({.engine = "first"}));  // 100 signatures a second.
  const auto call = [&](size_t count, Seconds time) {
    return Call(*signer, {.key = "k"}, count, After(clock->Now(), time));
  };
  Sign(20);
  REQUIRE(call(20, 50ms).code() == absl::StatusCode::kDeadlineExceeded);

  Held held(*first);
  const Call ahead = call(30, 1h);
  const Call doomed = call(10, 300ms);
  const Call timely = call(10, 1s);
  REQUIRE(doomed.answered());
  const absl::Status refusal = doomed.result.get().status();
  CHECK(absl::IsUnavailable(refusal));
  CHECK(Mentions(refusal, "longer than the call's deadline"));
  CHECK(RetryHint(refusal).has_value());
  CHECK(signer->Queued().bulk == 40);
  held.Release();
  ahead.RequireSignedBy(key.public_key());
  timely.RequireSignedBy(key.public_key());
}

// It drains at 1,000 signatures a second, and caller 1 has a second's worth in it.
struct BusyQueue {
  BusyQueue() {
    Enter(1000, kNever);
    admission.CountSigned(1000, now += 1s);
  }

  std::shared_ptr<Job> Enter(size_t rows, Time deadline) {
    auto job = std::make_shared<Job>(key, rows);
    job->deadline = deadline;
    job->caller = 1;
    job->ticket = ++tickets;
    job->accepted = now;
    job->unsigned_rows = rows;
    admission.Enter(job, now);
    return job;
  }

  // A call with a second to spare leaves unsigned after that long.
  void Abandon(Seconds after, bool started = true) {
    const auto job = Enter(10, now + 1s);
    job->started = started;
    admission.Leave(*job, now = After(now, after));
  }

  bool Takes(size_t rows, Seconds time, uint64_t caller = 1, bool urgent = false) {
    return admission.Consider({rows, urgent, caller, After(now, time)}, now).ok();
  }

  const std::shared_ptr<SigningKey> key =
      std::make_shared<SigningKey>(NamedKey{"k", 1, TestKey(KeySize::k1024)});
  Admission admission{/*max_queue=*/2000};
  Time now{1h};
  uint64_t tickets = 0;
};

TEST_CASE_METHOD(BusyQueue, "Deadlines refuse nothing until a call has expired while being signed",
                 "[signer]") {
  CHECK(Takes(100, 1ms));
  Abandon(1s, /*started=*/false);
  CHECK(Takes(100, 1ms));
  Abandon(500ms);
  CHECK(Takes(100, 1ms));
  Abandon(950ms);  // A client gives up just ahead of its deadline.
  CHECK_FALSE(Takes(100, 1ms));
}

TEST_CASE_METHOD(BusyQueue, "A call needs twice the time of the work that goes before it",
                 "[signer]") {
  Abandon(1s);
  CHECK_FALSE(Takes(100, 2100ms));
  CHECK(Takes(100, 2300ms));
  CHECK(admission.Consider({100, false, 1, kNever}, now).ok());
  // Another caller takes turns with the first, so it does not wait for all of that one's work.
  CHECK_FALSE(Takes(100, 300ms, /*caller=*/2));
  CHECK(Takes(100, 500ms, /*caller=*/2));
}

TEST_CASE_METHOD(BusyQueue, "Deadlines are judged until five seconds after the last refusal",
                 "[signer]") {
  Abandon(1s);
  for (int i = 0; i < 3; ++i) {
    now += 4s;
    CHECK_FALSE(Takes(100, 1ms));
  }
  now += 5s;
  CHECK(Takes(100, 1ms));
}

TEST_CASE_METHOD(BusyQueue, "Only a small urgent call gets past a full queue", "[signer]") {
  Enter(1000, kNever);
  CHECK(Takes(kSmallBatchItems, 1h, 1, /*urgent=*/true));
  CHECK_FALSE(Takes(kSmallBatchItems + 1, 1h, 1, /*urgent=*/true));
  CHECK_FALSE(Takes(1, 1h));
}

}  // namespace
}  // namespace rnsign::testing
