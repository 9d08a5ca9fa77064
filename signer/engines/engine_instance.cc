#include "signer/engines/engine_instance.h"

#include <algorithm>
#include <deque>

#include "core/test_keys.h"

namespace rnsign {

EngineInstance::EngineInstance(size_t index, std::string name, std::optional<int> gpu,
                               std::shared_ptr<Engine> engine, const Clock& clock,
                               std::shared_ptr<GpuLock> gpu_lock)
    : index_(index),
      name_(std::move(name)),
      gpu_(gpu),
      engine_(std::move(engine)),
      clock_(clock),
      gpu_lock_(std::move(gpu_lock)) {
  RNSIGN_CHECK(index < kMaxInstances);
  for (size_t i = 0; i < kKeySizeCount; ++i) {
    takes_size_[i] = engine_->CapacityFor(static_cast<KeySize>(i)).ok();
  }
}

bool EngineInstance::CouldServe(const SigningKey& key) const {
  return Takes(key.size()) && !set_aside_ && !key.IsSetAside(index_);
}

std::optional<Cost> EngineInstance::CostFor(KeySize size) const {
  const MutexLock lock(mutex_);
  return costs_[Index(size)];
}

absl::Status EngineInstance::Test(KeySize size) {
  if (!CostFor(size)) return Measure(size);
  return TestAloneAndInWave(size, GpuLock::Use::kTest).status();
}

absl::Status EngineInstance::Measure(KeySize size) {
  RNSIGN_ASSIGN(const Cost cost, TestAloneAndInWave(size, GpuLock::Use::kTiming));
  const MutexLock lock(mutex_);
  const Cost best = costs_[Index(size)].value_or(cost);
  costs_[Index(size)] = {.capacity = cost.capacity,
                         .lone = std::min({best.lone, cost.lone, cost.full_wave}),
                         .full_wave = std::min(best.full_wave, cost.full_wave)};
  return absl::OkStatus();
}

absl::StatusOr<Cost> EngineInstance::TestAloneAndInWave(KeySize size, GpuLock::Use use) {
  const PrivateKey& key = TestKey(size);
  const std::shared_ptr<const KeyTables> tables = BuildTables(key);
  const auto time = [&](size_t count, GpuLock::Use as) {
    return TimeKnownAnswers(key.public_key(), *tables, count, as);
  };
  RNSIGN_ASSIGN(const Capacity capacity, engine_->CapacityFor(size));
  // The first launch also pays for uploading the tables.
  if (gpu_ && use == GpuLock::Use::kTiming) RNSIGN_TRY(time(1, GpuLock::Use::kTest).status());
  RNSIGN_ASSIGN(const Seconds lone, time(1, use));
  RNSIGN_ASSIGN(const Seconds full_wave, capacity.wave == 1 ? lone : time(capacity.wave, use));
  return Cost{capacity, lone, full_wave};
}

absl::StatusOr<Seconds> EngineInstance::TimeKnownAnswers(const PublicKey& key,
                                                         const KeyTables& tables, size_t count,
                                                         GpuLock::Use use) {
  const auto read_clock = [&]() -> Seconds {
    return gpu_ ? clock_.Now().time_since_epoch() : clock_.ThreadTime();
  };
  KnownAnswers answers(key, count);
  const Task task = answers.NewTask(tables);
  const GpuLock::Guard guard = Lock(use);
  const Seconds start = read_clock();
  RNSIGN_TRY(engine_->Sign({&task, 1}, nullptr));
  const Seconds time = read_clock() - start;
  if (!answers.Solved()) return absl::InternalError("it failed its known-answer test");
  return time;
}

std::shared_ptr<const KeyTables> EngineInstance::BuildTables(const PrivateKey& key) const {
  // Wiping a GPU's copy is work for that GPU too.
  return {engine_->Prepare(key).release(), [lock = gpu_lock_](const KeyTables* unused) {
            const GpuLock::Guard guard(lock.get(), GpuLock::Use::kBulk);
            delete unused;
          }};
}

absl::StatusOr<std::vector<bool>> EngineInstance::LoadKeys(
    std::span<const std::shared_ptr<SigningKey>> keys) {
  if (!CostFor(keys.front()->size())) RNSIGN_TRY(Measure(keys.front()->size()));
  std::vector<std::shared_ptr<const KeyTables>> tables;
  std::deque<KnownAnswers> answers;
  std::vector<Task> tests;
  for (const std::shared_ptr<SigningKey>& key : keys) {
    tables.push_back(BuildTables(key->private_key()));
    tests.push_back(answers.emplace_back(key->public_key(), 1).NewTask(*tables.back()));
  }
  {
    const GpuLock::Guard guard = Lock(GpuLock::Use::kTest);
    RNSIGN_TRY(engine_->Sign(tests, nullptr));
  }
  std::vector<bool> passed(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    passed[i] = answers[i].Solved();
    if (passed[i]) keys[i]->SetTables(index_, std::move(tables[i]));
  }
  return passed;
}

}  // namespace rnsign
