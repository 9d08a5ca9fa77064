// Tells whether what a benchmark timed really ran on a GPU.
#pragma once

#include <vector>

#include "bench/report.h"
#include "signer/signer.h"

namespace rnsign::bench {

// Watches a signer's engines from its construction on.
class GpuUse {
 public:
  // With no signer, as for another process's, every column is null.
  explicit GpuUse(const Signer* signer);

  // Adds gpu_engine, the GPU engine that signed most; gpu_share, the part of all signatures that
  // GPUs made; failed_checks, since the signer started; peak_host_mb and peak_device_mb.
  void AddColumns(Row& row) const;

 private:
  const Signer* signer_;
  std::vector<EngineReport> before_;
};

}  // namespace rnsign::bench
