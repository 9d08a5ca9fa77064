#include "signer/station.h"

#include <algorithm>
#include <deque>

#include "core/test_keys.h"

namespace rnsign {

Station::Station(size_t index, std::string name, ProcessorKind kind, std::shared_ptr<Engine> engine,
                 const Clock& clock)
    : index_(index),
      name_(std::move(name)),
      kind_(kind),
      engine_(std::move(engine)),
      clock_(clock) {
  RNSIGN_CHECK(index < kMaxStations);
  for (size_t i = 0; i < kKeySizeCount; ++i) {
    takes_size_[i] = engine_->CapacityFor(static_cast<KeySize>(i)).ok();
  }
}

bool Station::Serves(const SigningKey& key) const {
  return takes_size_[Index(key.size())] && !set_aside_ && !key.IsSetAside(index_);
}

std::optional<Cost> Station::CostFor(KeySize size) const {
  const std::scoped_lock lock(mutex_);
  return costs_[Index(size)];
}

absl::Status Station::Test(KeySize size, bool thorough) {
  const PrivateKey& key = TestKey(size);
  const std::unique_ptr<KeyTables> tables = engine_->Prepare(key);
  const int rounds = thorough ? 3 : 1;
  Cost cost;
  RNSIGN_ASSIGN(cost.capacity, engine_->CapacityFor(size));
  RNSIGN_ASSIGN(cost.lone, TimeKnownAnswers(key.public_key(), *tables, 1, rounds));
  cost.full_wave = cost.lone;
  if (cost.capacity.wave > 1) {
    RNSIGN_ASSIGN(cost.full_wave,
                  TimeKnownAnswers(key.public_key(), *tables, cost.capacity.wave, rounds));
    cost.lone = std::min(cost.lone, cost.full_wave);
  }
  const std::scoped_lock lock(mutex_);
  if (thorough || !costs_[Index(size)]) costs_[Index(size)] = cost;
  return absl::OkStatus();
}

// Gives the shortest round: interference only ever adds time.
absl::StatusOr<Seconds> Station::TimeKnownAnswers(const PublicKey& key, const KeyTables& tables,
                                                  size_t count, int rounds) {
  const auto read_clock = [&]() -> Seconds {
    return kind_ == ProcessorKind::kCpu ? clock_.ThreadTime() : clock_.Now().time_since_epoch();
  };
  KnownAnswers answers(key, count);
  Seconds shortest = Seconds::max();
  for (int round = 0; round < rounds; ++round) {
    const Task task = answers.NewTask(tables);
    const Seconds start = read_clock();
    RNSIGN_TRY(engine_->Sign({&task, 1}, nullptr));
    shortest = std::min(shortest, read_clock() - start);
    if (!answers.Solved()) return absl::InternalError("it failed its known-answer test");
  }
  return shortest;
}

absl::StatusOr<std::vector<std::shared_ptr<const KeyTables>>> Station::Admit(
    std::span<SigningKey* const> keys) {
  if (!keys.empty() && !CostFor(keys.front()->size())) {
    RNSIGN_TRY(Test(keys.front()->size(), /*thorough=*/false));
  }
  std::vector<std::shared_ptr<const KeyTables>> tables(keys.size());
  std::vector<size_t> newcomers;
  std::deque<KnownAnswers> answers;
  std::vector<Task> tests;
  for (size_t i = 0; i < keys.size(); ++i) {
    tables[i] = keys[i]->Tables(index_);
    if (tables[i]) continue;
    tables[i] = engine_->Prepare(keys[i]->private_key());
    newcomers.push_back(i);
    tests.push_back(answers.emplace_back(keys[i]->public_key(), 1).NewTask(*tables[i]));
  }
  if (!tests.empty()) RNSIGN_TRY(engine_->Sign(tests, nullptr));
  for (size_t test = 0; test < tests.size(); ++test) {
    const size_t i = newcomers[test];
    if (!answers[test].Solved()) tables[i] = nullptr;
    keys[i]->SetTables(index_, tables[i]);
  }
  return tables;
}

}  // namespace rnsign
