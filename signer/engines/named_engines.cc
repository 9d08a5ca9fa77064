#include "signer/engines/named_engines.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "cuda/engines.h"
#include "signer/platform.h"

namespace rnsign {
namespace {

absl::Status CheckGpu(int gpu, std::span<const EngineReport> reports) {
  const auto report = std::ranges::find(reports, std::optional(gpu), &EngineReport::gpu);
  if (report != reports.end() && report->available) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "GPU ", gpu,
      " cannot be used: ", report == reports.end() ? "it has no engine" : report->reason));
}

absl::Status CheckEngine(std::string_view name, std::span<const EngineReport> reports) {
  const auto report = std::ranges::find(reports, name, &EngineReport::name);
  if (report == reports.end()) {
    if (std::ranges::count(cuda::kEngineNames, name) > 0)
      return Invalid(name, " needs a GPU, and none was chosen");
    return Invalid("there is no engine ", Quote(name), "; choose auto, ",
                   absl::StrJoin(EngineNames(), ", "));
  }
  if (report->available) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(name, " cannot run here: ", report->reason));
}

}  // namespace

absl::Status CheckNames(const SignerOptions& options) {
  const std::vector<int> gpus = options.gpus.value_or(std::vector<int>());
  if (std::set(gpus.begin(), gpus.end()).size() != gpus.size() || gpus.size() > cuda::kMaxGpus)
    return Invalid("name at most ", cuda::kMaxGpus, " GPUs, and each only once");
  return CheckTensorShapes(options.tensor_shapes);
}

bool NamesGpu(const SignerOptions& options, std::span<const EngineOffer> cpu_engines) {
  const auto is_elsewhere = [&](std::string_view name) {
    return name != kAuto && std::ranges::count(cpu_engines, name, &EngineOffer::name) == 0;
  };
  return options.gpus || !options.tensor_shapes.empty() ||
         std::ranges::any_of(EngineChoicesIn(options), is_elsewhere);
}

absl::Status CheckNamedEngines(const SignerOptions& options,
                               std::span<const EngineReport> reports) {
  for (const int gpu : options.gpus.value_or(std::vector<int>()))
    RNSIGN_TRY(CheckGpu(gpu, reports));
  for (const std::string_view name : EngineChoicesIn(options)) {
    if (name != kAuto) RNSIGN_TRY(CheckEngine(name, reports));
  }
  if (options.tensor_shapes.empty()) return absl::OkStatus();
  RNSIGN_TRY(Annotate(CheckEngine(cuda::kTensorName, reports), "a tensor shape is named"));
  for (const EngineReport& report : reports) {
    if (report.name == cuda::kTensorName && !report.available)
      return absl::FailedPreconditionError(
          absl::StrCat(report.Label(), " cannot use a named shape: ", report.reason));
  }
  return absl::OkStatus();
}

absl::Status CheckNamedShapes(const SignerOptions& options,
                              std::span<EngineInstance* const> instances) {
  for (const cuda::TensorShape& shape : cuda::TensorShapes()) {
    if (std::ranges::count(options.tensor_shapes, shape.name) == 0) continue;
    for (const EngineInstance* instance : instances) {
      if (instance->name() != cuda::kTensorName) continue;
      const absl::StatusOr<Capacity> capacity = instance->engine().CapacityFor(shape.size);
      if (capacity.ok() && capacity->shape == shape.name) continue;
      return absl::FailedPreconditionError(
          absl::StrCat(instance->Label(), " cannot use the shape ", shape.name, ": ",
                       capacity.ok() ? "it was loaded in another" : capacity.status().message(),
                       "; `rnsign-bench gpu` lists the shapes that fit"));
    }
  }
  return absl::OkStatus();
}

}  // namespace rnsign
