#include "signer/engines/blind_signing.h"

#include <optional>

#include "cpu/blinding.h"
#include "signer/parallel.h"
#include "signer/platform.h"

namespace rnsign {
namespace {

// Enough work to pay for a thread. Only a GPU's launches are longer.
constexpr size_t kRowsPerThread = 256;

Task Slice(const Task& task, size_t first, size_t count) {
  const size_t bytes = task.inputs.size() / task.verdicts.size();
  return {task.key, task.inputs.subspan(first * bytes, count * bytes),
          task.signatures.subspan(first * bytes, count * bytes),
          task.verdicts.subspan(first, count)};
}

}  // namespace

absl::Status SignWithBlinding(Engine& engine, std::span<const Task> tasks,
                              std::span<const PublicKey* const> blind_keys, Partner* partner) {
  std::vector<Task> launch;
  std::vector<std::pair<const PublicKey*, Task>> slices;
  size_t blind_rows = 0;
  for (size_t t = 0; t < tasks.size(); ++t) {
    if (blind_keys[t] == nullptr) {
      launch.push_back(tasks[t]);
      continue;
    }
    const size_t rows = tasks[t].verdicts.size();
    blind_rows += rows;
    for (size_t first = 0; first < rows; first += kRowsPerThread)
      slices.emplace_back(blind_keys[t],
                          Slice(tasks[t], first, std::min(kRowsPerThread, rows - first)));
  }
  if (slices.empty()) return engine.Sign(tasks, partner);

  const size_t threads = std::min(CeilDiv(blind_rows, kRowsPerThread), AvailableCores());
  std::vector<std::optional<cpu::Blinding>> blindings(slices.size());
  ParallelFor(slices.size(), threads,
              [&](size_t i) { blindings[i].emplace(*slices[i].first, slices[i].second); });
  for (auto& blinding : blindings) launch.push_back(blinding->BlindedTask());
  RNSIGN_TRY(engine.Sign(launch, partner));
  ParallelFor(slices.size(), threads, [&](size_t i) { blindings[i]->Unblind(); });
  return absl::OkStatus();
}

}  // namespace rnsign
