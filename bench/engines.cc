#include <algorithm>

#include "bench/benchmarks.h"
#include "bench/contenders.h"
#include "core/log.h"
#include "cpu/cpu_features.h"
#include "signer/platform.h"

namespace rnsign::bench {
namespace {

// One contender at one size of key and of batch.
struct Series {
  Contender contender;
  KeySize size;
  size_t batch;
  std::vector<double> rates;  // By round.
};

struct Entrants {
  std::vector<EngineOffer> offers;
  std::optional<IntelLibrary> intel;
};

absl::StatusOr<Entrants> FindEntrants(const EngineBenchmark& benchmark) {
  const bool named = !benchmark.intel_library.empty();
  const auto intel = IntelLibrary::Load(named ? benchmark.intel_library : IntelLibrary::kUsualName);
  if (intel.ok()) return Entrants{AllEngines(), *intel};
  if (named) return Annotate(intel.status(), "--intel-library");
  if (cpu::HostFeatures().ifma || !absl::IsNotFound(intel.status()))
    Log(Severity::kWarning, "Intel's library is not measured: ", intel.status().message());
  return Entrants{AllEngines()};
}

absl::Status LineUp(const EngineBenchmark& benchmark, const Entrants& entrants, KeySize size,
                    std::vector<Series>& all) {
  all.push_back({OpenSslContender(size), size, 1});
  if (cpu::HostFeatures().ifma) all.push_back({OpenSslWithoutIfmaContender(size), size, 1});
  if (entrants.intel && IsCommon(size))
    all.push_back({IntelContender(*entrants.intel, size), size, IntelLibrary::kLanes});
  all.push_back({GmpContender(size), size, 1});
  for (const EngineOffer& offer : entrants.offers) {
    const bool named = std::ranges::count(benchmark.engines, offer.name) > 0;
    const auto capacity = offer.CapacityFor(size);
    if (named) RNSIGN_TRY(Annotate(capacity.status(), offer.name));
    if (!capacity.ok() || (!named && !benchmark.engines.empty())) continue;

    std::vector<size_t> batches = benchmark.batches;
    if (batches.empty()) batches = {1, 16};
    if (benchmark.batches.empty() && capacity->wave > 16)
      batches.insert(batches.end(), {capacity->wave, 8 * capacity->wave});
    const Contender contender = EngineContender(offer.name, *offer.engine, size);
    for (const size_t batch : batches) all.push_back({contender, size, batch});
  }
  return absl::OkStatus();
}

// Against the first series that `is_peer`, or null if there is none. Round by round, so that a
// change in the machine's speed cancels out.
template <class Predicate>
Row MedianRatio(const Series& series, const std::vector<Series>& all, const Predicate& is_peer) {
  const auto peer = std::ranges::find_if(all, is_peer);
  if (peer == all.end()) return {};
  std::vector<double> ratios;
  ratios.reserve(series.rates.size());
  for (size_t i = 0; i < series.rates.size(); ++i)
    ratios.push_back(series.rates[i] / peer->rates[i]);
  return Quantile(ratios, 0.5);
}

Row RowOf(const Series& series, const std::vector<Series>& all) {
  const auto against = [&](std::string_view name) {
    return MedianRatio(series, all, [&](const Series& peer) {
      return peer.contender.name == name && peer.size == series.size;
    });
  };
  const auto is_own_with_two_primes = [&](const Series& peer) {
    return peer.contender.name == series.contender.name && peer.batch == series.batch &&
           PrimeCount(peer.size) == 2;
  };
  const double rate = Quantile(series.rates, 0.5);
  return {
      {"engine", series.contender.name},
      {"bits", ModulusBits(series.size)},
      {"primes", PrimeCount(series.size)},
      {"batch", series.batch},
      {"per_second", rate},
      {"latency_ms", 1e3 * static_cast<double>(series.batch) / rate},
      {"vs_openssl", against(kOpenSsl)},
      {"vs_openssl_no_ifma", against(cpu::HostFeatures().ifma ? kOpenSslWithoutIfma : kOpenSsl)},
      {"vs_intel", against(kIntel)},
      {"vs_two_primes", MedianRatio(series, all, is_own_with_two_primes)}};
}

}  // namespace

absl::StatusOr<std::vector<Row>> Run(const EngineBenchmark& benchmark) {
  // The sizes of one length share their rounds.
  std::vector<std::vector<KeySize>> lengths;
  for (const KeySize length : benchmark.sizes) {
    lengths.emplace_back();
    for (const size_t primes : benchmark.primes) {
      RNSIGN_ASSIGN(lengths.back().emplace_back(), WithPrimes(length, primes));
    }
  }
  RNSIGN_ASSIGN(const Entrants entrants, FindEntrants(benchmark));
  std::vector<Row> rows;
  for (const std::vector<KeySize>& sizes : lengths) {
    std::vector<Series> all;
    for (const KeySize size : sizes) RNSIGN_TRY(LineUp(benchmark, entrants, size, all));
    for (size_t round = 0; round <= benchmark.rounds; ++round) {
      const bool warm_up = round == 0;  // A whole round, in which a GPU also reaches its clock.
      for (auto& [contender, size, batch, rates] : all) {
        const auto time = contender.time_batch(batch, Seconds(benchmark.seconds));
        RNSIGN_TRY(Annotate(time.status(), contender.name));
        if (!warm_up) rates.push_back(static_cast<double>(batch) / time->count());
      }
    }
    for (const Series& series : all) rows.push_back(RowOf(series, all));
  }
  return rows;
}

}  // namespace rnsign::bench
