#include <algorithm>

#include "bench/benchmarks.h"
#include "bench/contenders.h"
#include "cpu/cpu_features.h"
#include "signer/platform.h"

namespace rnsign::bench {
namespace {

// One contender at one batch size.
struct Series {
  Contender contender;
  size_t batch;
  std::vector<double> rates;  // By round.
};

bool OpenSslCanUseIfma() { return cpu::HostFeatures().ifma; }

// OpenSSL comes first, and then OpenSSL without IFMA if that differs.
absl::StatusOr<std::vector<Series>> LineUp(const EngineBenchmark& benchmark, KeySize size,
                                           const std::vector<EngineOffer>& offers) {
  std::vector<Series> all = {{OpenSslContender(size), 1}};
  if (OpenSslCanUseIfma()) all.push_back({OpenSslWithoutIfmaContender(size), 1});
  all.push_back({GmpContender(size), 1});
  for (const EngineOffer& offer : offers) {
    const bool named = std::ranges::count(benchmark.engines, offer.name) > 0;
    const auto capacity = offer.CapacityFor(size);
    if (named) RNSIGN_TRY(Annotate(capacity.status(), offer.name));
    if (!capacity.ok() || (!named && !benchmark.engines.empty())) continue;

    std::vector<size_t> batches = benchmark.batches;
    if (batches.empty()) batches = {1, 16};
    if (benchmark.batches.empty() && capacity->wave > 16)
      batches.insert(batches.end(), {capacity->wave, 8 * capacity->wave});
    const Contender contender = EngineContender(offer.name, *offer.engine, size);
    for (const size_t batch : batches) all.push_back({contender, batch});
  }
  return all;
}

// Round by round, so that a change in the machine's speed cancels out.
double MedianRatio(const Series& series, const Series& peer) {
  std::vector<double> ratios;
  ratios.reserve(series.rates.size());
  for (size_t i = 0; i < series.rates.size(); ++i)
    ratios.push_back(series.rates[i] / peer.rates[i]);
  return Quantile(ratios, 0.5);
}

}  // namespace

absl::StatusOr<std::vector<Row>> Run(const EngineBenchmark& benchmark) {
  const std::vector<EngineOffer> offers = AllEngines();
  std::vector<Row> rows;
  for (const KeySize size : benchmark.sizes) {
    RNSIGN_ASSIGN(std::vector<Series> all, LineUp(benchmark, size, offers));
    for (size_t round = 0; round <= benchmark.rounds; ++round) {
      const bool warm_up = round == 0;  // A whole round, in which a GPU also reaches its clock.
      for (auto& [contender, batch, rates] : all) {
        const auto time = contender.time_batch(batch, Seconds(benchmark.seconds));
        RNSIGN_TRY(Annotate(time.status(), contender.name));
        if (!warm_up) rates.push_back(static_cast<double>(batch) / time->count());
      }
    }
    for (const Series& series : all) {
      const double rate = Quantile(series.rates, 0.5);
      rows.push_back(
          {{"engine", series.contender.name},
           {"bits", ModulusBits(size)},
           {"batch", series.batch},
           {"per_second", rate},
           {"latency_ms", 1e3 * static_cast<double>(series.batch) / rate},
           {"vs_openssl", MedianRatio(series, all[0])},
           {"vs_openssl_no_ifma", MedianRatio(series, all[OpenSslCanUseIfma() ? 1 : 0])}});
    }
  }
  return rows;
}

}  // namespace rnsign::bench
