// Which calls the queue takes, in made-up time.
#include "signer/scheduling/admission.h"

#include <catch2/generators/catch_generators.hpp>

#include <deque>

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

// Calls come as the scheduler would bring them, and leave when the test says so.
struct CrowdedQueue {
  explicit CrowdedQueue(size_t max_queue = 100) : admission(max_queue) {}

  // Null if it is refused.
  std::shared_ptr<Job> Try(size_t rows, uint64_t caller, bool urgent = false) {
    const auto room =
        admission.Consider({rows, urgent, caller, kNever, key->public_key().bytes()}, now);
    if (!room.ok()) return nullptr;
    for (const auto& other : room->pushed_out) Finish(other);
    auto job = std::make_shared<Job>(key, rows);
    job->caller = caller;
    job->urgent = urgent;
    job->ticket = ++tickets;
    job->is_in_spare_place = room->is_spare_place;
    admission.Enter(job, now);
    return jobs.emplace_back(job);
  }

  void Fill(size_t rows, uint64_t caller, bool urgent = false) {
    while (Try(rows, caller, urgent)) continue;
  }

  void Finish(const std::shared_ptr<Job>& job) {
    admission.Leave(*job, now);
    admission.Release(*job);
    std::erase(jobs, job);
  }

  bool Holds(const std::shared_ptr<Job>& job) const { return std::ranges::count(jobs, job) == 1; }

  std::shared_ptr<SigningKey> key =
      std::make_shared<SigningKey>(NamedKey{"k", 1, TestKey(KeySize::k1024)});
  Admission admission;
  std::deque<std::shared_ptr<Job>> jobs;
  Time now{1h};
  uint64_t tickets = 0;
};

TEST_CASE_METHOD(CrowdedQueue, "A large batch gets into a queue that small calls keep full",
                 "[signer]") {
  const size_t rows = GENERATE(20U, 60U, 100U, 4096U);
  const uint64_t caller = GENERATE(1U, 2U);
  CAPTURE(rows, caller);
  Fill(1, /*caller=*/1);
  const auto large = Try(rows, caller);
  REQUIRE(large);
  for (uint64_t newcomer = 3; newcomer < 20; ++newcomer) CHECK(Try(1, newcomer));
  CHECK(Holds(large));
}

TEST_CASE_METHOD(CrowdedQueue, "A batch that fills the queue does not shut other callers out",
                 "[signer]") {
  const auto large = Try(GENERATE(100U, 4096U), /*caller=*/1);
  large->started = GENERATE(false, true);
  CHECK_FALSE(Try(1, /*caller=*/1));
  CHECK(Try(1, /*caller=*/2));
  for (uint64_t caller = 2; caller < 200; ++caller) Fill(1, caller);
  CHECK(Holds(large));
  CHECK(admission.rows(false) == large->size() + 100);
}

TEST_CASE_METHOD(CrowdedQueue, "Callers have the spare place in the order in which they asked",
                 "[signer]") {
  Fill(1, /*caller=*/1);
  const auto first = Try(500, /*caller=*/2);
  for (const uint64_t caller : {3, 4, 2}) CHECK_FALSE(Try(500, caller));
  Finish(first);
  for (const uint64_t caller : {2, 4}) CHECK_FALSE(Try(500, caller));
  CHECK_FALSE(Try(200, /*caller=*/3));  // Its own smaller calls do not take its turn either.
  const auto second = Try(500, /*caller=*/3);
  REQUIRE(second);
  Finish(second);

  // The next in line has gone away.
  now += 2s;
  CHECK_FALSE(Try(500, /*caller=*/2));
  now += 2s;
  CHECK(Try(500, /*caller=*/2));
}

TEST_CASE("Many callers with smaller calls do not keep a large one out of the line", "[signer]") {
  SparePlace place;
  place.Occupy();
  for (uint64_t caller = 1; caller <= 1000; ++caller) place.Ask(caller, 2, Time());
  CHECK_FALSE(place.Ask(0, 4096, Time()));
  place.Vacate();
  size_t ahead = 0;
  for (uint64_t caller = 1; !place.Ask(0, 4096, Time()) && caller <= 1000; ++caller, ++ahead)
    place.LeaveLine(caller, 2);
  CHECK(ahead == SparePlace::kMaxLine - 1);
}

size_t BufferBytes(const std::deque<std::shared_ptr<Job>>& jobs) {
  size_t bytes = 0;
  for (const auto& job : jobs) bytes += job->inputs.size() + job->signatures.size() + job->size();
  return bytes;
}

TEST_CASE("The default queue stays within its memory, whatever the calls", "[signer]") {
  CrowdedQueue queue(SignerOptions().max_queue);
  queue.key = std::make_shared<SigningKey>(NamedKey{"k", 1, TestKey(KeySize::k4096)});
  const size_t rows = GENERATE(8U, 4096U);
  queue.Try(4096, /*caller=*/1);
  queue.Fill(rows, /*caller=*/2);
  queue.Fill(4096, /*caller=*/3);
  queue.Fill(4096, /*caller=*/2);
  queue.Fill(kSmallBatchItems, /*caller=*/2, /*urgent=*/true);
  CHECK(BufferBytes(queue.jobs) + 2048 * queue.jobs.size() <= Admission::kMemoryBytes);
  CHECK(BufferBytes(queue.jobs) > Admission::kMemoryBytes * 2 / 3);
}

TEST_CASE_METHOD(CrowdedQueue, "A job that has left counts for as long as an engine holds it",
                 "[signer]") {
  key = std::make_shared<SigningKey>(NamedKey{"k", 1, TestKey(KeySize::k4096)});
  while (jobs.size() < 40 && Try(4096, /*caller=*/1)) admission.Leave(*jobs.back(), now);
  CHECK(admission.rows(false) == 0);
  CHECK(BufferBytes(jobs) <= Admission::kMemoryBytes);
  admission.Release(*jobs.front());
  CHECK(Try(4096, /*caller=*/1));
}

TEST_CASE_METHOD(FakeMachine, "Cancelled calls give their memory back when their turns end",
                 "[signer]") {
  REQUIRE_OK(TryToStart({.engine = "first"}));
  // Together they are more than the queue's memory. Only one item of each is hashed and signed.
  const Bytes digest(32);
  const auto item = [&](size_t i) { return ByteView(digest).first(i == 0 ? 32 : 0); };
  for (int call = 0; call < 130; ++call) {
    Held held(*first);
    const auto ticket =
        signer->Submit({.key = "k"}, {ItemKind::kDigest, 4096, item}, {}, [](const auto&) {});
    REQUIRE_FALSE(ticket.expired());
    first->Batches(1);
    signer->Cancel(ticket);
    held.Release();
    REQUIRE(Eventually([&] { return ticket.expired(); }));
  }
}

TEST_CASE_METHOD(FakeMachine, "Bad items take up room while their call waits", "[signer]") {
  REQUIRE_OK(TryToStart({.engine = "first", .max_queue = 200}));
  const Bytes digest(32);
  const auto item = [&](size_t i) { return ByteView(digest).first(i == 0 ? 32 : 0); };
  const SignOptions options{.key = "k", .priority = GENERATE(Priority::kBulk, Priority::kLatency)};
  const Held held(*first);
  size_t waiting = 0;
  for (int call = 0; call < 10; ++call) {
    const auto ticket =
        signer->Submit(options, {ItemKind::kDigest, 100, item}, {}, [](const auto&) {});
    waiting += size_t{!ticket.expired()};
  }
  CHECK(waiting == 2);
}

}  // namespace
}  // namespace rnsign::testing
