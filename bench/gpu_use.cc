#include "bench/gpu_use.h"

#include <algorithm>

namespace rnsign::bench {

GpuUse::GpuUse(const Signer* signer) : signer_(signer) {
  if (signer != nullptr) before_ = signer->Engines();
}

void GpuUse::AddColumns(Row& row) const {
  for (const char* name :
       {"peak_host_mb", "peak_device_mb", "gpu_engine", "gpu_share", "failed_checks"}) {
    row[name] = nullptr;
  }
  if (signer_ == nullptr) return;
  uint64_t all = 0, on_gpus = 0, most = 0, failed_checks = 0;
  for (const EngineReport& engine : signer_->Engines()) {
    const auto earlier = std::ranges::find(before_, engine.Label(), &EngineReport::Label);
    const uint64_t made = engine.signatures - (earlier == before_.end() ? 0 : earlier->signatures);
    all += made;
    failed_checks += engine.failed_checks;
    if (!engine.gpu) continue;
    on_gpus += made;
    if (made <= most) continue;
    most = made;
    row["gpu_engine"] = engine.name;
    row["peak_device_mb"] = DeviceMegabytes(*engine.gpu);
  }
  row["peak_host_mb"] = PeakMegabytes();
  if (all != 0) row["gpu_share"] = static_cast<double>(on_gpus) / static_cast<double>(all);
  row["failed_checks"] = failed_checks;
}

}  // namespace rnsign::bench
