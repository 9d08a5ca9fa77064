#include "signer/station.h"

#include <algorithm>
#include <deque>

#include "core/test_keys.h"

namespace rnsign {

Station::Station(size_t index, std::string name, std::optional<int> gpu,
                 std::shared_ptr<Engine> engine, const Clock& clock)
    : index_(index), name_(std::move(name)), gpu_(gpu), engine_(std::move(engine)), clock_(clock) {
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

absl::Status Station::Test(KeySize size) {
  const PrivateKey& key = TestKey(size);
  const std::unique_ptr<KeyTables> tables = engine_->Prepare(key);
  RNSIGN_ASSIGN(const Capacity capacity, engine_->CapacityFor(size));
  if (gpu_) {
    // The first launch also pays for uploading the tables.
    RNSIGN_TRY(TimeKnownAnswers(key.public_key(), *tables, 1).status());
  }
  RNSIGN_ASSIGN(const Seconds lone, TimeKnownAnswers(key.public_key(), *tables, 1));
  RNSIGN_ASSIGN(
      const Seconds full_wave,
      capacity.wave == 1 ? lone : TimeKnownAnswers(key.public_key(), *tables, capacity.wave));

  const std::scoped_lock lock(mutex_);
  const Cost best = costs_[Index(size)].value_or(Cost{capacity, lone, full_wave});
  costs_[Index(size)] = {.capacity = capacity,
                         .lone = std::min({best.lone, lone, full_wave}),
                         .full_wave = std::min(best.full_wave, full_wave)};
  return absl::OkStatus();
}

absl::StatusOr<Seconds> Station::TimeKnownAnswers(const PublicKey& key, const KeyTables& tables,
                                                  size_t count) {
  const auto read_clock = [&]() -> Seconds {
    return gpu_ ? clock_.Now().time_since_epoch() : clock_.ThreadTime();
  };
  KnownAnswers answers(key, count);
  const Task task = answers.NewTask(tables);
  const Seconds start = read_clock();
  RNSIGN_TRY(engine_->Sign({&task, 1}, nullptr));
  const Seconds time = read_clock() - start;
  if (!answers.Solved()) return absl::InternalError("it failed its known-answer test");
  return time;
}

absl::StatusOr<std::vector<std::shared_ptr<const KeyTables>>> Station::Admit(
    std::span<SigningKey* const> keys) {
  if (!keys.empty() && !CostFor(keys.front()->size())) {
    RNSIGN_TRY(Test(keys.front()->size()));
  }
  std::vector<std::shared_ptr<const KeyTables>> tables(keys.size());
  std::vector<size_t> newcomers;
  std::deque<KnownAnswers> answers;
  std::vector<Task> tests;
  for (size_t i = 0; i < keys.size(); ++i) {
    const SigningKey::Seat seat = keys[i]->SeatAt(index_, *engine_);
    tables[i] = seat.tables;
    if (seat.has_passed) continue;
    newcomers.push_back(i);
    tests.push_back(answers.emplace_back(keys[i]->public_key(), 1).NewTask(*tables[i]));
  }
  if (!tests.empty()) RNSIGN_TRY(engine_->Sign(tests, nullptr));
  for (size_t test = 0; test < tests.size(); ++test) {
    const size_t i = newcomers[test];
    if (!answers[test].Solved()) tables[i] = nullptr;
    keys[i]->SetSeat(index_, {.tables = tables[i], .has_passed = tables[i] != nullptr});
  }
  return tables;
}

}  // namespace rnsign
