// How callers share the engines, with no threads and no real time.
#include <catch2/generators/catch_generators.hpp>

#include <map>
#include <set>

#include "core/test_keys.h"
#include "signer/scheduling/dispatcher.h"
#include "tests/support/fakes.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

// A caller who always has `calls` calls open under each of its keys.
struct Habit {
  uint64_t caller;
  size_t keys = 1;
  size_t rows = 512;
  size_t calls = 2;
  KeySize size = KeySize::k1024;
  bool urgent = false;
  std::string_view engine;
  bool comes_back = true;
};

// One thread with eight lanes. A wave takes 1 ms under a small key and 8 ms under a large one.
class SharedMachine {
 public:
  static constexpr KeySize kLarge = KeySize::k2048;

  SharedMachine() {
    dispatcher_.processors().emplace_back(
        ProcessorKind::kCpu, 1, std::vector{Add("lanes", {8}, 1ms), Add("slow", {1}, 5ms)});
  }

  // It takes one key to a block of 4 rows, and 96 rows to a launch.
  void AddGpu() {
    dispatcher_.processors().emplace_back(ProcessorKind::kGpu, 2,
                                          std::vector{Add("gpu", {8, 4}, 1100us)});
  }

  void Begin(const Habit& habit) {
    for (size_t k = 0; k < habit.keys; ++k) {
      for (size_t i = 0; i < habit.calls; ++i) {
        const auto job = std::make_shared<Job>(Key(habit.size, k), habit.rows);
        job->caller = habit.caller;
        job->urgent = habit.urgent;
        job->engine = habit.engine;
        if (!habit.comes_back) one_time_callers_.insert(habit.caller);
        Send(job);
      }
    }
  }

  // Runs a turn on each processor that many times, and counts afresh.
  void Run(size_t rounds) {
    time_.clear();
    rows_by_key.clear();
    turns.clear();
    for (size_t round = 0; round < rounds; ++round) {
      const size_t first = turns.size();
      while (auto next = dispatcher_.Next(clock_->Now())) turns.push_back(*std::move(next));
      for (const Assignment& turn : std::span(turns).subspan(first)) Finish(turn);
    }
  }

  // The caller's part of that processor's time, in percent.
  double Share(uint64_t caller, size_t processor = 0) {
    Seconds total{};
    for (const auto& [each, time] : time_[processor]) total += time;
    return 100 * (time_[processor][caller] / total);
  }

  static size_t RowsOf(const Assignment& turn) {
    size_t rows = 0;
    for (const Piece& piece : turn.pieces) rows += piece.count;
    return rows;
  }

  std::map<const SigningKey*, size_t> rows_by_key;
  std::vector<Assignment> turns;

 private:
  EngineInstance* Add(const std::string& name, Capacity capacity, Seconds wave_time) {
    const auto engine = std::make_shared<FakeEngine>();
    engine->capacity = capacity;
    engine->clock = clock_;
    EngineInstance& instance =
        instances_.emplace_back(instances_.size(), name, std::nullopt, engine, *clock_);
    engine->wave_time = wave_time;
    REQUIRE_OK(instance.Measure(KeySize::k1024));
    engine->wave_time = 8 * wave_time;
    REQUIRE_OK(instance.Measure(kLarge));
    return &instance;
  }

  // Nothing is signed, so any tables will do.
  std::shared_ptr<SigningKey> Key(KeySize size, size_t number) {
    std::shared_ptr<SigningKey>& key = keys_[{size, number}];
    if (key) return key;
    key = std::make_shared<SigningKey>(NamedKey{"k", 1, TestKey(size)});
    if (!tables_) tables_ = instances_.front().engine().Prepare(key->private_key());
    for (const EngineInstance& instance : instances_) key->SetTables(instance.index(), tables_);
    return key;
  }

  void Send(const std::shared_ptr<Job>& job) {
    job->ticket = ++tickets_;
    job->unsigned_rows = job->size();
    dispatcher_.queue().Push({job, 0, job->size()});
  }

  void Finish(const Assignment& turn) {
    dispatcher_.Finish(turn);
    const size_t rows = RowsOf(turn);
    for (const auto& [job, first, count] : turn.pieces) {
      time_[turn.processor][job->caller] += turn.expected * count / rows;
      rows_by_key[job->key.get()] += count;
      job->unsigned_rows -= count;
      if (job->unsigned_rows == 0 && !one_time_callers_.contains(job->caller)) Send(job);
    }
  }

  std::shared_ptr<FakeClock> clock_ = std::make_shared<FakeClock>();
  std::deque<EngineInstance> instances_;
  std::shared_ptr<const KeyTables> tables_;
  std::map<std::pair<KeySize, size_t>, std::shared_ptr<SigningKey>> keys_;
  Dispatcher dispatcher_;
  std::map<size_t, std::map<uint64_t, Seconds>> time_;  // By processor and caller.
  std::set<uint64_t> one_time_callers_;
  uint64_t tickets_ = 0;
};

bool IsAbout(double share, double expected) { return std::abs(share - expected) < 4; }

TEST_CASE_METHOD(SharedMachine, "Two callers get half each, whatever one of them sends",
                 "[signer][sharing]") {
  const auto [what, habit] = GENERATE(table<const char*, Habit>({
      {"many keys", {.caller = 2, .keys = 40}},
      {"a large key", {.caller = 2, .size = kLarge}},
      {"large keys, a wave at a time", {.caller = 2, .rows = 8, .calls = 1, .size = kLarge}},
      {"many small calls", {.caller = 2, .keys = 40, .rows = 1, .calls = 10}},
      {"large urgent calls", {.caller = 2, .urgent = true}},
      {"small urgent calls", {.caller = 2, .rows = 4, .calls = 50, .urgent = true}},
      {"calls for a slow engine", {.caller = 2, .engine = "slow"}},
  }));
  Begin({.caller = 1});
  Begin(habit);
  Run(100);
  Run(300);
  CAPTURE(what, Share(1));
  CHECK(IsAbout(Share(1), 50));
}

TEST_CASE_METHOD(SharedMachine, "A caller's keys share its turns", "[signer][sharing]") {
  Begin({.caller = 1, .size = kLarge});
  Begin({.caller = 2, .keys = 10});
  Run(250);
  REQUIRE(rows_by_key.size() == 11);
  for (const auto& [key, rows] : rows_by_key) {
    CAPTURE(rows);
    if (key->size() != kLarge) CHECK((rows >= 19 * 16 && rows <= 21 * 16));
  }
}

TEST_CASE_METHOD(SharedMachine, "A caller is neither owed for its absence nor blamed for it",
                 "[signer][sharing]") {
  Begin({.caller = 1});
  Begin({.caller = 2, .rows = 1, .calls = 1});  // The first fills the rest of its waves.
  Run(500);
  Begin({.caller = 3});
  Run(200);
  CAPTURE(Share(1), Share(3));
  CHECK(IsAbout(Share(1), Share(3)));
}

TEST_CASE_METHOD(SharedMachine, "Filling another caller's waves takes nothing from a third",
                 "[signer][sharing]") {
  Begin({.caller = 1, .urgent = GENERATE(false, true)});
  Begin({.caller = 2, .size = kLarge});
  Begin({.caller = 3, .rows = 1, .calls = 1, .size = kLarge});
  Run(100);
  Run(400);
  CAPTURE(Share(1));
  CHECK(IsAbout(Share(1), 33));
}

TEST_CASE_METHOD(SharedMachine, "An urgent call within its caller's share goes ahead of all bulk",
                 "[signer][sharing]") {
  for (uint64_t caller = 1; caller <= 20; ++caller) Begin({.caller = caller, .size = kLarge});
  Run(50);
  Begin({.caller = GENERATE(1U, 21U), .rows = 1, .calls = 1, .urgent = true});
  Run(5);
  for (const Assignment& turn : turns) CHECK(turn.pieces.front().job->urgent);
}

TEST_CASE_METHOD(SharedMachine, "An endless stream of new callers does not starve an old one",
                 "[signer][sharing]") {
  Begin({.caller = 1});
  uint64_t newcomer = 2;
  size_t turns_of_the_old = 0;
  for (int round = 0; round < 600; ++round) {
    Begin({.caller = newcomer++, .rows = 16, .calls = 1, .comes_back = false});
    Run(1);
    if (round >= 10) turns_of_the_old += size_t{Share(1) > 0};
  }
  CHECK(turns_of_the_old >= 10);
}

TEST_CASE_METHOD(SharedMachine, "Single calls of a thousand callers fill every lane, evenly",
                 "[signer][sharing]") {
  constexpr uint64_t kCallers = 1000;
  for (uint64_t caller = 0; caller < kCallers; ++caller)
    Begin({.caller = caller, .keys = caller == 0 ? 40U : 1U, .rows = 1, .calls = 1});
  Run(300);
  CHECK(std::ranges::all_of(turns, [](const Assignment& turn) { return RowsOf(turn) == 16; }));
  size_t starved = 0;
  for (uint64_t caller = 0; caller < kCallers; ++caller) starved += size_t{Share(caller) < 0.08};
  CHECK(starved == 0);
  CHECK(Share(0) < 1);
}

TEST_CASE_METHOD(SharedMachine, "A GPU is shared on its own, whatever a caller has of the CPU",
                 "[signer][sharing]") {
  AddGpu();
  Begin({.caller = 1, .engine = "gpu"});
  Begin({.caller = 1, .size = kLarge, .urgent = true});
  Begin({.caller = 2, .keys = 40, .engine = "gpu"});
  Run(200);
  CHECK(Share(1) == 100);
  CHECK(IsAbout(Share(1, /*processor=*/1), 50));
}

TEST_CASE_METHOD(SharedMachine, "Other callers' rows fill a key's block", "[signer][sharing]") {
  AddGpu();
  for (uint64_t caller = 0; caller < 50; ++caller)
    Begin({.caller = caller, .keys = 7, .rows = 3, .calls = 1, .engine = "gpu"});
  Run(40);
  REQUIRE(turns.size() == 40);
  for (const Assignment& turn : turns) CHECK(RowsOf(turn) == 96);
}

}  // namespace
}  // namespace rnsign::testing
