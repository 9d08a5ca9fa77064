// The scheduler's choices, with no threads and no real time.
#include "signer/scheduling/dispatcher.h"

#include <catch2/generators/catch_generators.hpp>

#include <set>

#include "core/test_keys.h"
#include "tests/support/fakes.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

struct Machine {
  // Two cores with a slow and a fast engine, and a GPU with one for latency and one for rate.
  Machine() {
    dispatcher.processors().emplace_back(ProcessorKind::kCpu, 2,
                                         std::vector{Add("slow", 1, 3ms), Add("fast", 1, 500us)});
    dispatcher.processors().emplace_back(
        ProcessorKind::kGpu, 3,
        std::vector{Add("gpu-quick", 16, 700us), Add("gpu-wide", 100, 3ms)});
  }

  EngineInstance* Add(const std::string& name, size_t wave, Seconds wave_time, size_t key_group = 1,
                      bool uses_partner = false) {
    const auto engine = std::make_shared<FakeEngine>();
    engine->capacity = {wave, key_group, uses_partner};
    engine->clock = clock;
    engine->wave_time = wave_time;
    EngineInstance& instance =
        instances.emplace_back(instances.size(), name, std::nullopt, engine, *clock);
    REQUIRE_OK(instance.LoadKeys({&key, 1}).status());
    return &instance;
  }

  // It has tables on every engine so far.
  std::shared_ptr<SigningKey> NewKey() {
    auto fresh = std::make_shared<SigningKey>(NamedKey{"k", 1, TestKey(KeySize::k1024)});
    for (EngineInstance& instance : instances) REQUIRE_OK(instance.LoadKeys({&fresh, 1}).status());
    return fresh;
  }

  std::shared_ptr<Job> Push(size_t rows, bool urgent = false,
                            const std::shared_ptr<SigningKey>& under = nullptr,
                            uint64_t caller = 0) {
    auto job = std::make_shared<Job>(under ? under : key, rows);
    job->urgent = urgent;
    job->caller = caller;
    job->ticket = ++tickets;
    dispatcher.queue().Push({job, 0, rows});
    return job;
  }

  // "ENGINE:ROWS", or "wait".
  std::string Next() {
    last = dispatcher.Next(clock->Now());
    if (!last) return "wait";
    size_t rows = 0;
    for (const Piece& piece : last->pieces) rows += piece.count;
    return absl::StrCat(last->instance != nullptr ? last->instance->name() : "none", ":", rows);
  }

  // In place of the GPU, one with an engine that takes one key to a block of 20 rows.
  void UseTensorGpu() {
    dispatcher.processors().back() =
        Processor(ProcessorKind::kGpu, 3, {&instances[3], Add("gpu-blocks", 200, 1ms, 20)});
  }

  // In place of all else, a CPU with one thread, a fast engine and a very slow one.
  void UseOneThread() {
    dispatcher.processors() = {
        Processor(ProcessorKind::kCpu, 1, {&instances[1], Add("long", 1, 100ms)})};
  }

  std::shared_ptr<SigningKey> NewSlowKey() {
    auto slow = NewKey();
    slow->SetAside(instances[1].index());
    return slow;
  }

  // How many urgent turns start, one after the other, before one has to wait.
  size_t CountInterruptions() {
    size_t count = 0;
    for (; Next() != "wait"; ++count) {
      REQUIRE(last->interrupts);
      FinishLast();
    }
    return count;
  }

  void FinishLast() { dispatcher.Finish(*last); }

  std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
  std::deque<EngineInstance> instances;
  std::shared_ptr<SigningKey> key = NewKey();
  Dispatcher dispatcher;
  std::optional<Assignment> last;
  uint64_t tickets = 0;
};

TEST_CASE_METHOD(Machine, "Lanes take batches, and a lone signature takes two idle cores",
                 "[signer]") {
  dispatcher.processors() = {Processor(ProcessorKind::kCpu, 2,
                                       {Add("lanes", 4, 400us), Add("halves", 1, 500us, 1, true)})};
  Push(1);
  CHECK(Next() == "halves:1");
  Push(1);
  CHECK(Next() == "lanes:1");  // No core is left to share it with.
  FinishLast();
  Push(8);
  CHECK(Next() == "lanes:4");
}

TEST_CASE_METHOD(Machine, "Work goes where it will finish first", "[signer]") {
  for (const auto& [rows, expected] :
       {std::pair{1, "fast:1"}, {12, "gpu-quick:12"}, {100, "gpu-wide:100"}}) {
    Push(rows);
    CHECK(Next() == expected);
    CHECK(Next() == "wait");
    FinishLast();
  }
}

TEST_CASE_METHOD(Machine,
                 "Launches are whole waves, and work waits for a busy GPU that is still quicker",
                 "[signer]") {
  Push(2050);
  CHECK(Next() == "gpu-wide:400");
  CHECK(Next() == "gpu-wide:400");
  CHECK(Next() == "wait");
}

TEST_CASE_METHOD(Machine, "Work stops waiting for a GPU that has stalled", "[signer]") {
  Push(1000);
  CHECK(Next() == "gpu-wide:400");
  CHECK(Next() == "gpu-wide:400");
  CHECK(Next() == "wait");
  clock->Advance(100ms);
  CHECK(Next() == "fast:4");
}

TEST_CASE_METHOD(Machine, "Only keys that fill a block go to an engine of blocks", "[signer]") {
  UseTensorGpu();
  for (int i = 0; i < 5; ++i) Push(19, false, NewKey());
  for (int i = 0; i < 2; ++i) Push(50, false, NewKey());
  CHECK(Next() == "gpu-wide:95");
  CHECK(Next() == "gpu-blocks:100");
}

TEST_CASE_METHOD(Machine, "The filler in a key's last block counts toward the wave", "[signer]") {
  UseTensorGpu();
  for (int i = 0; i < 6; ++i) Push(21, false, NewKey());
  CHECK(Next() == "gpu-blocks:105");
}

TEST_CASE_METHOD(Machine, "Work spreads over several GPUs", "[signer]") {
  dispatcher.processors().emplace_back(ProcessorKind::kGpu, 3,
                                       std::vector{Add("second", 100, 3ms)});
  Push(1600);
  for (int round = 0; round < 2; ++round)
    CHECK(std::set{Next(), Next()} == std::set<std::string>{"gpu-wide:400", "second:400"});
}

TEST_CASE_METHOD(Machine, "Urgent work that must use a GPU has a stream of its own", "[signer]") {
  Push(5000);
  while (Next() != "wait") continue;
  instances[0].SetAside();
  instances[1].SetAside();
  Push(1, /*urgent=*/true);
  CHECK(Next() == "gpu-quick:1");
}

TEST_CASE_METHOD(Machine, "Calls under several keys merge into one launch", "[signer]") {
  for (int i = 0; i < 10; ++i) Push(10, false, i % 2 == 0 ? key : NewKey());
  CHECK(Next() == "gpu-wide:100");
  CHECK(last->pieces.size() == 10);
}

TEST_CASE_METHOD(Machine, "Urgent work stays on the CPU, in short turns", "[signer]") {
  Push(100, /*urgent=*/true);
  CHECK(Next() == "fast:4");
  CHECK(Next() == "fast:4");
  CHECK(Next() == "wait");
}

TEST_CASE_METHOD(Machine, "Urgent work goes first, and bulk work still advances", "[signer]") {
  dispatcher.processors().pop_back();
  Push(1000);
  Push(1000, /*urgent=*/true);
  std::string turns;
  for (int i = 0; i < 16; ++i) {
    Next();
    turns += last->pieces.front().job->urgent ? 'u' : 'b';
    FinishLast();
  }
  CHECK(turns == "uuuuuuubuuuuuuub");
}

TEST_CASE_METHOD(Machine, "An urgent turn interrupts a bulk one, and keeps its slot to the end",
                 "[signer]") {
  UseOneThread();
  Push(10, false, NewSlowKey());
  REQUIRE(Next() == "long:1");
  const Assignment bulk = *last;
  CHECK(Next() == "wait");
  Push(1, /*urgent=*/true);
  REQUIRE(Next() == "fast:1");
  const Assignment urgent = *last;
  CHECK((urgent.interrupts && urgent.slot == bulk.slot));
  Push(1, /*urgent=*/true);
  CHECK(Next() == "wait");
  dispatcher.Finish(bulk);
  CHECK(Next() == "wait");
  dispatcher.Finish(urgent);
  REQUIRE(Next() == "fast:1");
  CHECK_FALSE(last->interrupts);
}

TEST_CASE_METHOD(Machine, "An urgent turn takes a free thread before it interrupts", "[signer]") {
  dispatcher.processors().pop_back();
  Push(1);
  Next();
  for (const bool interrupts : {false, true}) {
    Push(1, /*urgent=*/true);
    REQUIRE(Next() == "fast:1");
    CHECK(last->interrupts == interrupts);
  }
}

TEST_CASE_METHOD(Machine, "A flood of urgent work stops a bulk turn only so long", "[signer]") {
  UseOneThread();
  const bool is_long = GENERATE(false, true);
  Push(1, false, is_long ? NewSlowKey() : key);
  Next();
  Push(1000, /*urgent=*/true);
  // Urgent turns take 2 ms. They get 100 ms beside a turn of that length, and 3.5 ms beside one of
  // 0.5 ms.
  const size_t count = CountInterruptions();
  CAPTURE(count);
  CHECK((is_long ? count == 50 || count == 51 : count == 2));
}

TEST_CASE_METHOD(Machine, "A caller beyond its share does not interrupt", "[signer]") {
  UseOneThread();
  Push(1000, false, key, /*caller=*/1);
  Push(1, /*urgent=*/true, NewSlowKey(), /*caller=*/2);
  Push(1, /*urgent=*/true, NewSlowKey(), /*caller=*/2);
  Push(1000, false, key, /*caller=*/3);
  REQUIRE(Next() == "long:1");
  FinishLast();
  REQUIRE(Next() == "fast:4");
  CHECK(Next() == "wait");
  Push(1, /*urgent=*/true, key, /*caller=*/4);
  CHECK(Next() == "fast:1");
}

TEST_CASE_METHOD(Machine, "A small urgent call waits one turn for many large ones", "[signer]") {
  for (int i = 0; i < 50; ++i) Push(40, true);
  const auto small = Push(1, true);
  Next();
  Next();
  CHECK(last->pieces.front().job == small);
}

TEST_CASE_METHOD(Machine, "Keys take turns", "[signer]") {
  dispatcher.processors().pop_back();
  Push(1000);
  const auto late = Push(4, false, NewKey());
  Next();
  Next();
  CHECK(last->pieces.front().job == late);
}

TEST_CASE_METHOD(Machine, "An engine that is set aside gets no work", "[signer]") {
  instances[2].SetAside();
  instances[3].SetAside();
  key->SetAside(instances[1].index());
  Push(1);
  CHECK(Next() == "slow:1");
  Push(1, false, NewKey());
  CHECK(Next() == "fast:1");
  instances[0].SetAside();
  Push(5);
  CHECK(Next() == "none:5");
}

TEST_CASE_METHOD(Machine, "An engine gets no work under a key until it has its tables",
                 "[signer]") {
  for (const EngineInstance& instance : instances) key->SetTables(instance.index(), nullptr);
  Push(100);
  CHECK(Next() == "wait");
  REQUIRE_OK(instances[0].LoadKeys({&key, 1}).status());
  CHECK(Next() == "slow:1");
}

TEST_CASE_METHOD(Machine, "Estimates follow what is observed, and forget it in time", "[signer]") {
  for (int i = 0; i < 20; ++i) {
    const Time start = clock->Now();
    clock->Advance(5ms);
    dispatcher.processors()[0].Observe(500us, start, clock->Now());
  }
  Push(1);
  CHECK(Next() == "gpu-quick:1");
  FinishLast();
  clock->Advance(60s);
  Push(1);
  CHECK(Next() == "fast:1");
}

}  // namespace
}  // namespace rnsign::testing
