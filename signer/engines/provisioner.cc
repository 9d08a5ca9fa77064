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

struct TimedStation {
  Station* station;
  Cost cost;
};

void LogCost(const Station& station, KeySize size) {
  const Cost cost = station.CostFor(size).value();
  Log(Severity::kInfo, station.Label(), " is ready for ",
      size == KeySize::kIrregular ? "irregular keys" : absl::StrCat("RSA-", ModulusBits(size)),
      cost.capacity.shape.empty() ? "" : " in the shape ", cost.capacity.shape,
      absl::StrFormat(": %.2f ms alone, %.0f a second on one %s", cost.lone.count() * 1e3,
                      static_cast<double>(cost.capacity.wave) / cost.full_wave.count(),
                      station.gpu() ? "stream" : "core"));
}

// Those that are the quickest for some number of rows, and a standby. Needs: at least one.
std::set<Station*> BestOnCpu(std::vector<TimedStation> timed) {
  std::ranges::stable_sort(timed, {}, [](const TimedStation& each) { return each.cost.lone; });
  std::set<Station*> best;
  const auto add_quickest = [&](const auto& time_of) {
    best.insert(std::ranges::min(timed, {}, time_of).station);
  };
  add_quickest([](const TimedStation& each) {
    return each.cost.lone / (each.cost.capacity.uses_partner ? 2 : 1);
  });
  for (size_t rows = 1; rows <= kManyRows; rows *= 2)
    add_quickest([rows](const TimedStation& each) { return each.cost.For(rows); });
  for (const TimedStation& each : timed) {
    if (best.size() < kLeastCpuEngines) best.insert(each.station);
  }
  return best;
}

// A test takes at most a wave, so that it holds a GPU no longer than other launches do.
size_t KeysPerTest(Station& station, KeySize size) {
  if (!station.gpu()) return Provisioner::kKeysPerTest;
  const Capacity capacity = station.engine().CapacityFor(size).value();
  return std::clamp<size_t>(capacity.wave / capacity.key_group, 1, Provisioner::kKeysPerTest);
}

}  // namespace

void Provisioner::Measure(std::vector<Station*> stations, KeySize size, int rounds,
                          const std::stop_token& stop) {
  if (stations.empty()) return;
  Measured& measured = (stations.front()->gpu() ? on_gpus_ : on_cpu_)[Index(size)];
  const std::scoped_lock lock(measured.mutex);
  std::erase_if(stations, [&](const Station* station) {
    return !station->Takes(size) || measured.stations.contains(station);
  });
  // In interleaved rounds, so that a busy moment does not count against one engine alone.
  for (int round = 0; round < rounds; ++round) {
    for (Station* station : stations) {
      if (stop.stop_requested()) return;
      if (station->is_set_aside() || (round == 0 && station->CostFor(size))) continue;
      if (const absl::Status status = station->Measure(size); !status.ok())
        probation_.SetAside(*station, size, status);
    }
  }
  for (const Station* station : stations) {
    if (station->is_set_aside() || !station->CostFor(size)) continue;
    measured.stations.insert(station);
    LogCost(*station, size);
  }
}

absl::Status Provisioner::PrepareKeys(std::span<Station* const> stations, Keys keys, size_t threads,
                                      const std::stop_token& stop) {
  absl::Status named_failure;
  while (!stop.stop_requested()) {
    const std::vector<KeyBatch> batches = FindMissing(stations, keys);
    if (batches.empty()) break;
    std::vector<absl::Status> results(batches.size());
    ParallelFor(batches.size(), threads, [&](size_t i) {
      if (!stop.stop_requested() && !batches[i].station->is_set_aside())
        results[i] = Prepare(batches[i]);
    });
    for (size_t i = 0; i < batches.size(); ++i) {
      if (named_.contains(batches[i].station->name())) named_failure.Update(results[i]);
    }
  }
  return named_failure;
}

std::vector<Station*> Provisioner::WantedFor(const SigningKey& key,
                                             std::span<Station* const> stations) const {
  std::vector<Station*> wanted;
  std::vector<TimedStation> timed_cpu;
  Station* first_cpu = nullptr;
  for (Station* station : stations) {
    if (!station->CouldServe(key)) continue;
    const std::optional<Cost> cost = station->CostFor(key.size());
    if (named_.contains(station->name()) || (station->gpu() && cost)) wanted.push_back(station);
    if (station->gpu()) continue;
    if (cost) timed_cpu.push_back({station, *cost});
    if (first_cpu == nullptr) first_cpu = station;
  }
  if (first_cpu == nullptr) return wanted;
  // Until engines are timed, the order of their list is the best guess.
  for (Station* station : timed_cpu.empty() ? std::set{first_cpu} : BestOnCpu(timed_cpu)) {
    if (!named_.contains(station->name())) wanted.push_back(station);
  }
  return wanted;
}

std::vector<Provisioner::KeyBatch> Provisioner::FindMissing(std::span<Station* const> stations,
                                                            Keys keys) const {
  std::vector<KeyBatch> batches;
  std::map<std::pair<Station*, KeySize>, size_t> open;  // The batches that have room, by index.
  for (const std::shared_ptr<SigningKey>& key : keys) {
    for (Station* station : WantedFor(*key, stations)) {
      if (key->HasTables(station->index())) continue;
      const auto [entry, is_new] = open.try_emplace({station, key->size()}, batches.size());
      KeyBatch& batch = is_new ? batches.emplace_back(KeyBatch{station}) : batches[entry->second];
      batch.keys.push_back(key);
      if (batch.keys.size() == KeysPerTest(*station, key->size())) open.erase(entry);
    }
  }
  return batches;
}

absl::Status Provisioner::Prepare(const KeyBatch& batch) {
  Station& station = *batch.station;
  const auto blame = [&](const std::shared_ptr<SigningKey>& key, const absl::Status& cause) {
    return Annotate(cause, absl::StrCat(station.Label(), " cannot take ", key->Label()));
  };
  const absl::StatusOr<std::vector<bool>> passed = station.Admit(batch.keys);
  if (!passed.ok()) {
    absl::Status failure = blame(batch.keys.front(), passed.status());
    // A GPU with no room for these keys can still serve those that it has.
    if (absl::IsResourceExhausted(failure) && station.CostFor(batch.keys.front()->size())) {
      Log(Severity::kError, failure.message());
      for (const std::shared_ptr<SigningKey>& key : batch.keys) on_fault_({&station, key});
    } else {
      on_fault_({&station, batch.keys.front(), passed.status()});
    }
    return failure;
  }
  absl::Status result;
  for (size_t i = 0; i < batch.keys.size(); ++i) {
    if ((*passed)[i]) continue;
    station.Count(0, 1);
    Log(Severity::kError, batch.keys[i]->Label(), " failed its test on ", station.Label());
    on_fault_({&station, batch.keys[i]});
    result.Update(blame(batch.keys[i], absl::InternalError("it failed to sign and verify")));
  }
  return result;
}

}  // namespace rnsign
