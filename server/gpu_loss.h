// Tells when a restart is worth it for the sake of a GPU.
#pragma once

#include <algorithm>

#include "signer/signer.h"

namespace rnsign::server {

// Make it once the keys are loaded. A GPU that is lost by then has failed in a new process, so it
// does not count: restarting for it would only keep the other engines from serving.
class GpuLossWatch {
 public:
  explicit GpuLossWatch(const Signer& signer) : signer_(signer), lost_at_start_(LostEngines()) {}

  bool LostSinceStart() const { return LostEngines() > lost_at_start_; }

 private:
  size_t LostEngines() const {
    return std::ranges::count_if(signer_.Engines(), &EngineReport::needs_restart);
  }

  const Signer& signer_;
  const size_t lost_at_start_;
};

}  // namespace rnsign::server
