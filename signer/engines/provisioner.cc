#include "signer/engines/provisioner.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <map>

#include "core/log.h"
#include "signer/parallel.h"

namespace rnsign {
namespace {

// The quickest CPU engine, and one that can redo its work at once after a fault.
constexpr size_t kLeastCpuEngines = 2;

// Beyond this many rows, the order of the CPU's engines no longer changes.
constexpr size_t kManyRows = 4096;

struct TimedInstance {
  EngineInstance* instance;
  Cost cost;
};

void LogCost(const EngineInstance& instance, KeySize size) {
  const Cost cost = instance.CostFor(size).value();
  Log(Severity::kInfo, instance.Label(), " is ready for ", NameOf(size),
      cost.capacity.shape.empty() ? "" : " in the shape ", cost.capacity.shape,
      absl::StrFormat(": %.2f ms alone, %.0f a second on one %s", cost.lone.count() * 1e3,
                      static_cast<double>(cost.capacity.wave) / cost.full_wave.count(),
                      instance.gpu() ? "stream" : "core"));
}

// Those that are the quickest for some number of rows, and a standby. Needs: at least one.
std::set<EngineInstance*> BestOnCpu(std::vector<TimedInstance> timed) {
  std::ranges::stable_sort(timed, {}, [](const TimedInstance& each) { return each.cost.lone; });
  std::set<EngineInstance*> best;
  const auto add_quickest = [&](const auto& time_of) {
    best.insert(std::ranges::min(timed, {}, time_of).instance);
  };
  add_quickest([](const TimedInstance& each) {
    return each.cost.lone / (each.cost.capacity.uses_partner ? 2 : 1);
  });
  for (size_t rows = 1; rows <= kManyRows; rows *= 2)
    add_quickest([rows](const TimedInstance& each) { return each.cost.For(rows); });
  for (const TimedInstance& each : timed) {
    if (best.size() < kLeastCpuEngines) best.insert(each.instance);
  }
  return best;
}

// A test takes at most a wave, so that it holds a GPU no longer than other launches do.
size_t KeysPerTest(EngineInstance& instance, KeySize size) {
  if (!instance.gpu()) return Provisioner::kKeysPerTest;
  const Capacity capacity = instance.engine().CapacityFor(size).value();
  return std::clamp<size_t>(capacity.wave / capacity.key_group, 1, Provisioner::kKeysPerTest);
}

}  // namespace

void Provisioner::Measure(std::vector<EngineInstance*> instances, KeySize size, int rounds,
                          const std::stop_token& stop) {
  if (instances.empty()) return;
  Measured& measured = (instances.front()->gpu() ? on_gpus_ : on_cpu_)[Index(size)];
  const MutexLock lock(measured.mutex);
  std::erase_if(instances, [&](const EngineInstance* instance) RNSIGN_REQUIRES(measured.mutex) {
    return !instance->Takes(size) || measured.instances.contains(instance);
  });
  // In interleaved rounds, so that a busy moment does not count against one engine alone.
  for (int round = 0; round < rounds; ++round) {
    for (EngineInstance* instance : instances) {
      if (stop.stop_requested()) return;
      if (instance->is_set_aside() || (round == 0 && instance->CostFor(size))) continue;
      if (const absl::Status status = instance->Measure(size); !status.ok())
        quarantine_.SetAside(*instance, size, status);
    }
  }
  for (const EngineInstance* instance : instances) {
    if (instance->is_set_aside() || !instance->CostFor(size)) continue;
    measured.instances.insert(instance);
    LogCost(*instance, size);
  }
}

absl::Status Provisioner::PrepareKeys(std::span<EngineInstance* const> instances, Keys keys,
                                      size_t threads, const std::stop_token& stop) {
  absl::Status named_failure;
  while (!stop.stop_requested()) {
    const std::vector<KeyBatch> batches = FindMissing(instances, keys);
    if (batches.empty()) break;
    std::vector<absl::Status> results(batches.size());
    ParallelFor(batches.size(), threads, [&](size_t i) {
      if (!stop.stop_requested() && !batches[i].instance->is_set_aside())
        results[i] = Prepare(batches[i]);
    });
    for (size_t i = 0; i < batches.size(); ++i) {
      if (named_.contains(batches[i].instance->name())) named_failure.Update(results[i]);
    }
  }
  return named_failure;
}

std::vector<EngineInstance*> Provisioner::WantedFor(
    const SigningKey& key, std::span<EngineInstance* const> instances) const {
  std::vector<EngineInstance*> wanted;
  std::vector<TimedInstance> timed_cpu;
  EngineInstance* first_cpu = nullptr;
  for (EngineInstance* instance : instances) {
    if (!instance->CouldServe(key)) continue;
    const std::optional<Cost> cost = instance->CostFor(key.size());
    if (named_.contains(instance->name()) || (instance->gpu() && cost)) wanted.push_back(instance);
    if (instance->gpu()) continue;
    if (cost) timed_cpu.push_back({instance, *cost});
    if (first_cpu == nullptr) first_cpu = instance;
  }
  if (first_cpu == nullptr) return wanted;
  // Until engines are timed, the order of their list is the best guess.
  for (EngineInstance* instance : timed_cpu.empty() ? std::set{first_cpu} : BestOnCpu(timed_cpu)) {
    if (!named_.contains(instance->name())) wanted.push_back(instance);
  }
  return wanted;
}

std::vector<Provisioner::KeyBatch> Provisioner::FindMissing(
    std::span<EngineInstance* const> instances, Keys keys) const {
  std::vector<KeyBatch> batches;
  std::map<std::pair<EngineInstance*, KeySize>, size_t> open;  // Indices of batches with room.
  for (const std::shared_ptr<SigningKey>& key : keys) {
    for (EngineInstance* instance : WantedFor(*key, instances)) {
      if (key->HasTables(instance->index())) continue;
      const auto [entry, is_new] = open.try_emplace({instance, key->size()}, batches.size());
      KeyBatch& batch = is_new ? batches.emplace_back(KeyBatch{instance}) : batches[entry->second];
      batch.keys.push_back(key);
      if (batch.keys.size() == KeysPerTest(*instance, key->size())) open.erase(entry);
    }
  }
  return batches;
}

absl::Status Provisioner::Prepare(const KeyBatch& batch) {
  EngineInstance& instance = *batch.instance;
  const auto blame = [&](const std::shared_ptr<SigningKey>& key, const absl::Status& cause) {
    return Annotate(cause, absl::StrCat(instance.Label(), " cannot take ", key->Label()));
  };
  const absl::StatusOr<std::vector<bool>> passed = instance.LoadKeys(batch.keys);
  if (!passed.ok()) {
    absl::Status failure = blame(batch.keys.front(), passed.status());
    // A GPU with no room for these keys can still serve those that it has.
    if (absl::IsResourceExhausted(failure) && instance.CostFor(batch.keys.front()->size())) {
      Log(Severity::kError, failure.message());
      for (const std::shared_ptr<SigningKey>& key : batch.keys) on_fault_({&instance, key});
    } else {
      on_fault_({&instance, batch.keys.front(), passed.status()});
    }
    return failure;
  }
  absl::Status result;
  for (size_t i = 0; i < batch.keys.size(); ++i) {
    if ((*passed)[i]) continue;
    instance.Count(0, 1);
    Log(Severity::kError, batch.keys[i]->Label(), " failed its test on ", instance.Label());
    on_fault_({&instance, batch.keys[i]});
    result.Update(blame(batch.keys[i], absl::InternalError("it failed to sign and verify")));
  }
  return result;
}

}  // namespace rnsign
