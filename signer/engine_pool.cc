#include "signer/engine_pool.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/log.h"
#include "cuda/engines.h"

namespace rnsign {
namespace {

constexpr std::string_view kAuto = "auto";

// One launch running, one being copied in, one being copied out, and one for urgent work.
constexpr size_t kGpuSlots = 4;

// Fewer signatures than this are done before a measurement could pay for itself.
constexpr size_t kRowsWorthMeasuring = 256;

constexpr int kMeasuringRounds = 4;

void LogCost(const Station& station, KeySize size) {
  const Cost cost = station.CostFor(size).value();
  Log(Severity::kInfo, station.Label(), " is ready for ",
      size == KeySize::kIrregular ? "irregular keys" : absl::StrCat("RSA-", ModulusBits(size)),
      absl::StrFormat(": %.2f ms alone, %.0f a second on one %s", cost.lone.count() * 1e3,
                      static_cast<double>(cost.capacity.wave) / cost.full_wave.count(),
                      station.gpu() ? "stream" : "core"));
}

}  // namespace

EnginePool::EnginePool(SignerOptions options, Platform platform)
    : options_(std::move(options)),
      platform_(std::move(platform)),
      probation_(platform_.first_retest),
      scheduler_(*platform_.clock, options_.max_queue, options_.observer.get(),
                 [this](const Fault& fault) { OnFault(fault); }) {
  if (options_.engine.empty()) options_.engine = kAuto;
  if (options_.latency_engine.empty()) options_.latency_engine = options_.engine;
  if (options_.small_batch_engine.empty()) options_.small_batch_engine = options_.engine;
  if (options_.threads == 0) options_.threads = AvailableCores();
}

absl::StatusOr<std::unique_ptr<EnginePool>> EnginePool::Create(SignerOptions options,
                                                               Platform platform) {
  std::unique_ptr<EnginePool> pool(new EnginePool(std::move(options), std::move(platform)));
  pool->Install(std::nullopt, pool->platform_.cpu_engines);
  RNSIGN_TRY(pool->CheckNamedGpus());
  RNSIGN_TRY(pool->CheckNamedEngines());
  return pool;
}

std::array<std::string_view, 3> EnginePool::Choices() const {
  return {options_.engine, options_.latency_engine, options_.small_batch_engine};
}

bool EnginePool::UsesAuto() const { return std::ranges::count(Choices(), kAuto) > 0; }

void EnginePool::Install(std::optional<int> gpu, const std::vector<EngineOffer>& offers) {
  std::vector<Station*> installed;
  for (const std::scoped_lock lock(mutex_); const auto& [name, engine, place] : offers) {
    if (place != gpu) continue;
    if (engine.ok() && (UsesAuto() || std::ranges::count(Choices(), name) > 0)) {
      installed.push_back(
          &stations_.emplace_back(stations_.size(), name, gpu, *engine, *platform_.clock));
    } else {
      const std::string reason(engine.ok() ? "another engine was named"
                                           : engine.status().message());
      Log(Severity::kInfo, EngineLabel(name, gpu), " is not in use: ", reason);
      unavailable_.push_back({.name = name, .reason = reason, .gpu = gpu});
    }
  }
  if (!gpu) {
    scheduler_.AddProcessor(ProcessorKind::kCpu, options_.threads, std::move(installed));
  } else if (!installed.empty()) {
    scheduler_.AddProcessor(ProcessorKind::kGpu, kGpuSlots, std::move(installed));
  }
}

void EnginePool::InstallGpus() {
  if (!platform_.gpu_engines || (options_.gpus && options_.gpus->empty())) return;
  std::call_once(gpu_installed_, [&] {
    const std::vector<EngineOffer> offers =
        platform_.gpu_engines(options_.gpus.value_or(std::vector<int>()));
    std::set<std::optional<int>> gpus;
    for (const EngineOffer& offer : offers) gpus.insert(offer.gpu);
    for (const std::optional<int> gpu : gpus) Install(gpu, offers);
  });
}

absl::Status EnginePool::CheckNamedGpus() {
  if (!options_.gpus) return absl::OkStatus();
  const std::vector<int>& gpus = *options_.gpus;
  if (std::set(gpus.begin(), gpus.end()).size() != gpus.size() || gpus.size() > cuda::kMaxGpus) {
    return Invalid("name at most ", cuda::kMaxGpus, " GPUs, and each only once");
  }
  InstallGpus();
  const std::vector<EngineReport> reports = Reports();  // Those in service come first.
  for (const int gpu : gpus) {
    const auto report = std::ranges::find(reports, std::optional(gpu), &EngineReport::gpu);
    if (report == reports.end() || !report->available) {
      return absl::FailedPreconditionError(absl::StrCat(
          "GPU ", gpu,
          " cannot be used: ", report == reports.end() ? "it has no engine" : report->reason));
    }
  }
  return absl::OkStatus();
}

absl::Status EnginePool::CheckNamedEngines() {
  for (const std::string_view name : Choices()) {
    if (name == kAuto) continue;
    if (std::ranges::count(platform_.cpu_engines, name, &EngineOffer::name) == 0) InstallGpus();
    const std::vector<EngineReport> reports = Reports();
    const auto report = std::ranges::find(reports, name, &EngineReport::name);
    if (report == reports.end()) {
      if (std::ranges::count(cuda::kEngineNames, name) > 0)
        return Invalid(name, " needs a GPU, and none was chosen");
      return Invalid("there is no engine ", Quote(name), "; choose auto, ",
                     absl::StrJoin(EngineNames(), ", "));
    }
    if (!report->available) {
      return absl::FailedPreconditionError(
          absl::StrCat(name, " cannot run here: ", report->reason));
    }
  }
  return absl::OkStatus();
}

std::vector<Station*> EnginePool::Stations() {
  const std::scoped_lock lock(mutex_);
  std::vector<Station*> stations;
  stations.reserve(stations_.size());
  for (Station& station : stations_) stations.push_back(&station);
  return stations;
}

absl::Status EnginePool::Admit(const std::shared_ptr<SigningKey>& key) {
  for (Station* station : Stations()) {
    if (std::ranges::count(Choices(), station->name()) == 0) continue;
    RNSIGN_TRY(Annotate(AdmitOn(*station, key),
                        absl::StrCat(station->Label(), " cannot take ", key->Label())));
  }
  size_in_use_[Index(key->size())] = true;
  if (options_.measure_at_load || submitted_rows_ >= kRowsWorthMeasuring) Measure(key->size());
  if (!UsesAuto()) return absl::OkStatus();

  // Building tables is not constant-time, so it is done here, and not at some caller's bidding, for
  // every engine that takes whole waves and for the quickest of the rest. The others serve only
  // after a fault.
  std::vector<std::pair<Seconds, Station*>> by_speed;
  for (Station* station : Stations()) {
    const std::optional<Cost> cost = station->CostFor(key->size());
    if (cost && cost->capacity.wave > 1) key->SeatAt(station->index(), station->engine());
    const bool timed_cpu = cost && !station->gpu();
    by_speed.emplace_back(timed_cpu ? cost->lone : Seconds::max(), station);
  }
  std::ranges::stable_sort(by_speed, {}, [](const auto& entry) { return entry.first; });
  for (Station* station : std::views::values(by_speed)) {
    if (!station->Serves(*key) || !AdmitOn(*station, key).ok()) continue;
    if (key->size() == KeySize::kIrregular) {
      Log(Severity::kWarning, key->Label(), " fits no fast engine, and goes to ", station->name());
    }
    return absl::OkStatus();
  }
  return absl::InternalError(absl::StrCat(key->Label(), " failed its test on every engine"));
}

absl::Status EnginePool::AdmitOn(Station& station, const std::shared_ptr<SigningKey>& key) {
  RNSIGN_TRY(station.engine().CapacityFor(key->size()).status());
  const auto tables = station.Admit(std::array{key.get()});
  if (tables.ok() && tables->front()) return absl::OkStatus();
  OnFault({&station, key, tables.status()});
  return tables.ok() ? absl::InternalError("it failed to sign and verify") : tables.status();
}

void EnginePool::Measure(KeySize size) {
  if (UsesAuto()) InstallGpus();
  std::call_once(measured_[Index(size)], [&] {
    std::vector<Station*> stations = Stations();
    std::erase_if(stations,
                  [&](Station* station) { return !station->engine().CapacityFor(size).ok(); });
    // In interleaved rounds, so that a busy moment does not count against one engine alone.
    for (int round = 0; round < kMeasuringRounds; ++round) {
      std::erase_if(stations, [&](Station* station) {
        const absl::Status status = station->Test(size);
        if (!status.ok()) probation_.SetAside(*station, size, status);
        return !status.ok();
      });
    }
    for (const Station* station : stations) LogCost(*station, size);
  });
}

void EnginePool::MeasureInBackground() {
  background_ = std::jthread([this] {
    for (size_t i = 0; i < kKeySizeCount; ++i) {
      if (size_in_use_[i]) Measure(static_cast<KeySize>(i));
    }
  });
}

void EnginePool::Submit(const std::shared_ptr<Job>& job) {
  std::string_view engine =
      job->size() <= kSmallBatchItems ? options_.small_batch_engine : options_.engine;
  if (job->urgent) engine = options_.latency_engine;
  if (engine != kAuto) job->engine = engine;

  const size_t before = submitted_rows_.fetch_add(job->size());
  if (before < kRowsWorthMeasuring && before + job->size() >= kRowsWorthMeasuring &&
      !options_.measure_at_load) {
    MeasureInBackground();
  }
  scheduler_.Submit(job);
}

void EnginePool::OnFault(const Fault& fault) {
  if (fault.processor_error.ok()) {
    probation_.SetAsideFor(*fault.station, fault.key);
    return;
  }
  // A GPU's engines fail together. Each is tested again at a size that it takes.
  for (Station* station : Stations()) {
    if (station != fault.station && (!station->gpu() || station->gpu() != fault.station->gpu()))
      continue;
    const KeySize size =
        station->engine().CapacityFor(fault.key->size()).ok() ? fault.key->size() : KeySize::k1024;
    probation_.SetAside(*station, size, fault.processor_error);
  }
}

bool EnginePool::CanSign(const KeyRing& keys) {
  const std::vector<Station*> stations = Stations();
  return std::ranges::all_of(std::views::values(keys.families()), [&](const KeyFamily& family) {
    return std::ranges::all_of(Choices(), [&](std::string_view choice) {
      return std::ranges::any_of(stations, [&](const Station* station) {
        return (choice == kAuto || choice == station->name()) && station->Serves(*family.Active());
      });
    });
  });
}

std::vector<EngineReport> EnginePool::Reports() const {
  const std::scoped_lock lock(mutex_);
  std::vector<EngineReport> reports;
  for (const Station& station : stations_) {
    const bool available = !station.is_set_aside();
    reports.push_back({.name = station.name(),
                       .available = available,
                       .reason = available ? "" : "it is set aside after a fault",
                       .signatures = station.signatures(),
                       .failed_checks = station.failed_checks(),
                       .gpu = station.gpu()});
  }
  reports.insert(reports.end(), unavailable_.begin(), unavailable_.end());
  return reports;
}

}  // namespace rnsign
