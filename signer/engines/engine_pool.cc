#include "signer/engines/engine_pool.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/log.h"
#include "signer/parallel.h"

namespace rnsign {
namespace {

// One launch running, one being copied in, one being copied out, and one for urgent work.
constexpr size_t kGpuSlots = 4;

// Fewer signatures than this are done before a measurement could pay for itself.
constexpr size_t kRowsWorthMeasuring = 256;

constexpr int kMeasuringRounds = 4;

SignerOptions WithDefaults(SignerOptions options) {
  if (options.engine.empty()) options.engine = kAuto;
  if (options.latency_engine.empty()) options.latency_engine = options.engine;
  if (options.small_batch_engine.empty()) options.small_batch_engine = options.engine;
  if (options.threads == 0) options.threads = AvailableCores();
  return options;
}

// Only a few are held at a time, so that a key which is removed meanwhile is soon wiped.
std::vector<std::shared_ptr<SigningKey>> TakeSomeLiveKeys(
    std::vector<std::weak_ptr<SigningKey>>& keys) {
  std::vector<std::shared_ptr<SigningKey>> taken;
  for (; !keys.empty() && taken.size() < Provisioner::kKeysPerTest; keys.pop_back()) {
    if (auto key = keys.back().lock()) taken.push_back(std::move(key));
  }
  return taken;
}

EngineReport ReportOn(const EngineInstance& instance) {
  EngineReport report{.name = instance.name(),
                      .signatures = instance.signatures(),
                      .failed_checks = instance.failed_checks(),
                      .gpu = instance.gpu(),
                      .needs_restart = instance.engine().NeedsRestart()};
  if (instance.is_set_aside()) report.reason = "it is set aside after a fault";
  if (report.needs_restart)
    report.reason = "its GPU has failed, and needs a restart of the process";
  report.available = report.reason.empty();
  return report;
}

}  // namespace

EnginePool::EnginePool(SignerOptions options, Platform platform, Hooks hooks)
    : options_(WithDefaults(std::move(options))),
      platform_(std::move(platform)),
      hooks_(std::move(hooks)),
      costs_wanted_(options_.measure_at_load || !UsesAuto()),
      gpus_wanted_(options_.measure_at_load && UsesAuto()),
      quarantine_(platform_.first_retest, [this] { RequestProvisioning(); }),
      provisioner_({options_.engine, options_.latency_engine, options_.small_batch_engine},
                   quarantine_, [this](const Fault& fault) { OnFault(fault); }),
      cpu_task_([this](const auto& stop) { ProvisionInBackground(ProcessorKind::kCpu, stop); }),
      gpu_task_([this](const auto& stop) { ProvisionInBackground(ProcessorKind::kGpu, stop); }) {}

EnginePool::~EnginePool() {
  Close();
  gpu_task_.Join();
}

bool EnginePool::Close() {
  cpu_task_.Stop();
  const bool gpu_is_busy = gpu_task_.Stop();
  quarantine_.Stop();
  cpu_task_.Join();
  {
    const MutexLock lock(mutex_);
    closed_ = true;
    if (gpu_is_busy && !gpu_has_keys_) return false;
  }
  // A GPU that has had a key is wiped in full, whatever the wait.
  gpu_task_.Join();
  return true;
}

absl::Status EnginePool::Start() {
  RNSIGN_TRY(CheckNames(options_));
  Install(std::nullopt, platform_.cpu_engines);
  if (NamesGpu(options_, platform_.cpu_engines)) InstallGpus();
  RNSIGN_TRY(CheckNamedEngines(options_, Reports()));
  return CheckNamedShapes(options_, Instances());
}

bool EnginePool::UsesAuto() const { return std::ranges::count(Choices(), kAuto) > 0; }

void EnginePool::Install(std::optional<int> gpu, const std::vector<EngineOffer>& offers) {
  std::vector<EngineInstance*> installed;
  const auto gpu_lock = gpu ? std::make_shared<GpuLock>() : nullptr;
  {
    const MutexLock lock(mutex_);
    for (const auto& [name, engine, place] : offers) {
      if (place != gpu) continue;
      if (engine.ok() && (UsesAuto() || std::ranges::count(Choices(), name) > 0)) {
        installed.push_back(&instances_.emplace_back(instances_.size(), name, gpu, *engine,
                                                     *platform_.clock, gpu_lock));
      } else {
        const std::string reason(engine.ok() ? "another engine was named"
                                             : engine.status().message());
        // A GPU that is absent or too small is nothing to warn of. One that fails is.
        const bool failed = gpu && !engine.ok() && !absl::IsFailedPrecondition(engine.status());
        Log(failed ? Severity::kWarning : Severity::kInfo, EngineLabel(name, gpu),
            " is not in use: ", reason);
        unavailable_.push_back({.name = name, .reason = reason, .gpu = gpu});
      }
    }
  }
  if (!gpu) {
    hooks_.on_processor(ProcessorKind::kCpu, options_.threads, std::move(installed));
  } else if (!installed.empty()) {
    hooks_.on_processor(ProcessorKind::kGpu, kGpuSlots, std::move(installed));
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
    if (Instances(ProcessorKind::kGpu).empty()) return;

    const MutexLock lock(mutex_);
    uses_gpu_ = true;
    if (closed_) return;
    for (const std::weak_ptr<SigningKey>& registered : keys_) {
      if (const auto key = registered.lock()) WarnIfNoGpuTakes(*key);
    }
  });
}

std::vector<EngineInstance*> EnginePool::Instances(std::optional<ProcessorKind> kind) {
  const MutexLock lock(mutex_);
  std::vector<EngineInstance*> instances;
  for (EngineInstance& instance : instances_) {
    if (!kind || instance.gpu().has_value() == (kind == ProcessorKind::kGpu))
      instances.push_back(&instance);
  }
  return instances;
}

absl::Status EnginePool::AddKeys(Provisioner::Keys keys) {
  if (keys.empty()) return absl::OkStatus();
  RNSIGN_TRY(LoadOnNamedEngines(keys));
  // From here on, an engine that joins in the background finds the keys by itself.
  Register(keys);
  if (options_.measure_at_load && UsesAuto()) InstallGpus();
  for (const ProcessorKind kind : {ProcessorKind::kCpu, ProcessorKind::kGpu}) {
    if (costs_wanted_) {
      Measure(kind, AvailableCores(), {});
    } else if (kind == ProcessorKind::kGpu) {
      continue;
    }
    const std::vector<EngineInstance*> instances = Instances(kind);
    if (NoteKeysOn(instances))
      RNSIGN_TRY(provisioner_.PrepareKeys(instances, keys, AvailableCores(), {}));
  }

  for (const std::shared_ptr<SigningKey>& key : keys) {
    for (const std::string_view choice : Choices()) {
      if (HasEngineFor(*key, choice)) continue;
      return absl::InternalError(
          choice == kAuto ? absl::StrCat(key->Label(), " failed its test on every engine")
                          : absl::StrCat(choice, " cannot take ", key->Label(),
                                         ": it is set aside after a fault"));
    }
    if (UsesAuto() && key->size() == KeySize::kIrregular)
      Log(Severity::kWarning, key->Label(), " fits no fast engine, and goes to cpu-portable");
  }
  return absl::OkStatus();
}

absl::Status EnginePool::LoadOnNamedEngines(Provisioner::Keys keys) {
  std::vector<EngineInstance*> named = Instances();
  std::erase_if(named, [&](const EngineInstance* instance) {
    return std::ranges::count(Choices(), instance->name()) == 0;
  });
  for (EngineInstance* instance : named) {
    for (const std::shared_ptr<SigningKey>& key : keys) {
      RNSIGN_TRY(Annotate(instance->engine().CapacityFor(key->size()).status(),
                          absl::StrCat(instance->Label(), " cannot take ", key->Label())));
    }
  }
  if (!NoteKeysOn(named)) return absl::FailedPreconditionError("the signer is closed");
  return provisioner_.PrepareKeys(named, keys, AvailableCores(), {});
}

void EnginePool::Register(Provisioner::Keys keys) {
  const MutexLock lock(mutex_);
  std::erase_if(keys_, [](const std::weak_ptr<SigningKey>& key) { return key.expired(); });
  for (const std::shared_ptr<SigningKey>& key : keys) {
    keys_.push_back(key);
    size_in_use_[Index(key->size())] = true;
    if (uses_gpu_) WarnIfNoGpuTakes(*key);
  }
}

void EnginePool::WarnIfNoGpuTakes(const SigningKey& key) const {
  const auto takes_it = [&](const EngineInstance& instance) {
    return instance.gpu() && instance.Takes(key.size());
  };
  if (!UsesAuto() || std::ranges::any_of(instances_, takes_it)) return;
  Log(Severity::kWarning, key.Label(), " stays on the CPU: no GPU engine takes ",
      NameOf(key.size()));
}

std::vector<std::weak_ptr<SigningKey>> EnginePool::RegisteredKeys() const {
  const MutexLock lock(mutex_);
  return keys_;
}

void EnginePool::Measure(ProcessorKind kind, size_t threads, const std::stop_token& stop) {
  std::vector<KeySize> sizes;
  for (size_t i = 0; i < kKeySizeCount; ++i) {
    if (size_in_use_[i]) sizes.push_back(static_cast<KeySize>(i));
  }
  // With no engine to choose, costs only size the turns.
  const int rounds = options_.measure_at_load || UsesAuto() ? kMeasuringRounds : 1;
  ParallelFor(sizes.size(), threads,
              [&](size_t i) { provisioner_.Measure(Instances(kind), sizes[i], rounds, stop); });
}

bool EnginePool::NoteKeysOn(std::span<EngineInstance* const> instances) {
  const MutexLock lock(mutex_);
  if (closed_) return false;
  gpu_has_keys_ |= std::ranges::any_of(instances, [](const EngineInstance* instance) {
    return instance->gpu().has_value() && !instance->is_set_aside();
  });
  return true;
}

void EnginePool::ProvisionInBackground(ProcessorKind kind, const std::stop_token& stop) {
  if (kind == ProcessorKind::kGpu && gpus_wanted_) InstallGpus();
  Measure(kind, /*threads=*/1, stop);
  // Only now are keys taken in hand, so that `Close` need not wait for the steps above.
  std::vector<EngineInstance*> instances = Instances(kind);
  std::erase_if(instances, [](const EngineInstance* instance) { return instance->is_set_aside(); });
  if (instances.empty() || !NoteKeysOn(instances)) return;
  for (auto waiting = RegisteredKeys(); !waiting.empty() && !stop.stop_requested();) {
    // A failure has been logged, and has set the engine aside.
    provisioner_.PrepareKeys(instances, TakeSomeLiveKeys(waiting), /*threads=*/1, stop)
        .IgnoreError();
    hooks_.on_new_tables();
  }
}

void EnginePool::RequestProvisioning() {
  costs_wanted_ = true;
  cpu_task_.Request();
  gpu_task_.Request();
}

void EnginePool::ConsiderStartingGpus(const Backlog& backlog) {
  if (gpus_wanted_) return;
  const size_t expected = expected_rows_, submitted = submitted_rows_;
  // An estimate that has been passed by far says nothing any more.
  std::optional<size_t> rows_to_come;
  if (submitted / 2 < expected) rows_to_come = expected - std::min(expected, submitted);
  if (backlog.RepaysGpuStart(rows_to_come) && !gpus_wanted_.exchange(true)) RequestProvisioning();
}

std::string_view EnginePool::Route(size_t rows, bool urgent) {
  submitted_rows_ += rows;
  if (submitted_rows_ >= kRowsWorthMeasuring && !costs_wanted_) RequestProvisioning();
  std::string_view engine =
      rows <= kSmallBatchItems ? options_.small_batch_engine : options_.engine;
  if (urgent) engine = options_.latency_engine;
  return engine == kAuto ? "" : engine;
}

void EnginePool::OnFault(const Fault& fault) {
  if (fault.processor_error.ok()) {
    quarantine_.SetAsideFor(*fault.instance, fault.key);
    return;
  }
  // A GPU's engines fail together. Each is tested again at a size that it takes.
  for (EngineInstance* instance : Instances()) {
    if (instance != fault.instance &&
        (!instance->gpu() || instance->gpu() != fault.instance->gpu()))
      continue;
    const KeySize size =
        instance->engine().CapacityFor(fault.key->size()).ok() ? fault.key->size() : KeySize::k1024;
    quarantine_.SetAside(*instance, size, fault.processor_error);
  }
}

bool EnginePool::HasEngineFor(const SigningKey& key, std::string_view choice) {
  const MutexLock lock(mutex_);
  return std::ranges::any_of(instances_, [&](const EngineInstance& instance) {
    return (choice == kAuto || choice == instance.name()) && instance.CouldServe(key) &&
           !instance.engine().NeedsRestart();
  });
}

bool EnginePool::CanSign(const KeyRing& keys) {
  return std::ranges::all_of(std::views::values(keys.families()), [&](const KeyFamily& family) {
    return std::ranges::all_of(Choices(), [&](std::string_view choice) {
      return HasEngineFor(*family.Active().signing_key, choice);
    });
  });
}

std::vector<EngineReport> EnginePool::Reports() const {
  const MutexLock lock(mutex_);
  std::vector<EngineReport> reports;
  std::ranges::transform(instances_, std::back_inserter(reports), ReportOn);
  reports.insert(reports.end(), unavailable_.begin(), unavailable_.end());
  return reports;
}

}  // namespace rnsign
