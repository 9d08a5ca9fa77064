#include <algorithm>
#include <future>

#include "bench/benchmarks.h"
#include "bench/contenders.h"
#include "core/test_keys.h"
#include "cuda/engines.h"
#include "cuda/key_sizes.h"
#include "signer/platform.h"

namespace rnsign::bench {
namespace {

// As in the server: one launch runs, one is copied in, and one is copied out.
constexpr size_t kFeeders = 3;

struct Fed {
  size_t signatures = 0;
  Seconds verifying{};
};

// One thread's batch, which it signs again and again.
struct Feeder {
  absl::StatusOr<Fed> Run(Time until) {
    Fed fed;
    do {
      RNSIGN_TRY(signer.Sign(workload, signatures));
      const Time signed_at = Clock().Now();
      RNSIGN_TRY(workload.Verify(signatures));
      std::ranges::fill(signatures, 0);
      fed.verifying += Clock().Now() - signed_at;
      fed.signatures += workload.count();
    } while (Clock().Now() < until);
    return fed;
  }

  EngineSigner signer;
  Workload workload;
  std::vector<uint8_t> signatures;
};

struct Round {
  double rate;
  double verifying;  // The part of the feeders' time.
};

// From an idle engine to an idle engine, so no work is counted that was done outside the round.
absl::StatusOr<Round> TimeRound(std::vector<Feeder>& feeders, Seconds duration) {
  const Time start = Clock().Now();
  std::vector<std::future<absl::StatusOr<Fed>>> running;
  running.reserve(feeders.size());
  for (Feeder& feeder : feeders)
    running.push_back(
        std::async(std::launch::async, &Feeder::Run, &feeder, After(start, duration)));
  Fed all;
  for (auto& feeder : running) {
    RNSIGN_ASSIGN(const Fed fed, feeder.get());
    all.signatures += fed.signatures;
    all.verifying += fed.verifying;
  }
  const Seconds elapsed = Clock().Now() - start;
  return Round{static_cast<double>(all.signatures) / elapsed.count(),
               all.verifying / (elapsed * feeders.size())};
}

absl::StatusOr<Row> MeasureKernels(const KernelBenchmark& benchmark, const EngineOffer& offer,
                                   KeySize size, const Capacity& capacity) {
  const PublicKey& key = TestKey(size).public_key();
  const size_t batch = benchmark.waves * capacity.wave;
  std::vector<Feeder> feeders(
      kFeeders, {EngineSigner(*offer.engine, size), Workload(key, Algorithm::kRs256, batch),
                 std::vector<uint8_t>(batch * key.bytes())});
  RNSIGN_TRY(TimeRound(feeders, Seconds(benchmark.seconds)).status());  // Warms up.
  std::vector<double> rates, verifying;
  for (size_t i = 0; i < benchmark.rounds; ++i) {
    RNSIGN_ASSIGN(const Round round, TimeRound(feeders, Seconds(benchmark.seconds)));
    rates.push_back(round.rate);
    verifying.push_back(round.verifying);
  }
  return Row{{"engine", offer.name},
             {"bits", ModulusBits(size)},
             {"primes", PrimeCount(size)},
             {"shape", capacity.shape.empty() ? Row() : Row(capacity.shape)},
             {"batch", batch},
             {"per_second", Quantile(rates, 0.5)},
             {"slowest", Quantile(rates, 0)},
             {"fastest", Quantile(rates, 1)},
             {"verifying", Quantile(verifying, 0.5)},
             {"peak_host_mb", PeakMegabytes()},
             {"peak_device_mb", offer.gpu ? DeviceMegabytes(*offer.gpu) : Row()}};
}

bool NamesShapeAt(const KernelBenchmark& benchmark, KeySize size) {
  if (!cuda::RequireGpuSize(size).ok()) return false;
  return std::ranges::any_of(cuda::TensorShapes(), [&](const cuda::TensorShape& shape) {
    return shape.size == cuda::PowerSizeOf(size) &&
           std::ranges::count(benchmark.tensor_shapes, shape.name) > 0;
  });
}

absl::StatusOr<std::vector<KeySize>> SizesWithPrimes(const KernelBenchmark& benchmark) {
  std::vector<KeySize> sizes;
  for (const KeySize named : benchmark.sizes) {
    std::ranges::copy_if(kRegularKeySizes, std::back_inserter(sizes), [&](KeySize size) {
      return ModulusBits(size) == ModulusBits(named) && PrimeCount(size) == benchmark.primes;
    });
  }
  if (!sizes.empty()) return sizes;
  return Invalid("none of those key sizes comes with ", benchmark.primes,
                 " primes; choose larger --bits, or fewer --primes");
}

}  // namespace

absl::StatusOr<std::vector<Row>> Run(const KernelBenchmark& benchmark) {
  RNSIGN_TRY(cuda::CheckTensorShapes(benchmark.tensor_shapes));
  RNSIGN_ASSIGN(const std::vector<KeySize> sizes, SizesWithPrimes(benchmark));
  std::vector<EngineOffer> offers = cuda::OfferEngines({0}, benchmark.tensor_shapes);
  std::ranges::reverse(offers);  // The fastest first.
  std::ranges::move(ThisMachine().cpu_engines, std::back_inserter(offers));
  std::vector<Row> rows;
  absl::Status refusal;
  for (const EngineOffer& offer : offers) {
    const bool named = std::ranges::count(benchmark.engines, offer.name) > 0;
    if (!named && !(benchmark.engines.empty() && offer.gpu)) continue;
    for (const KeySize size : sizes) {
      const auto capacity = offer.CapacityFor(size);
      const std::string what = absl::StrCat(offer.name, " at ", NameOf(size));
      refusal.Update(Annotate(capacity.status(), what));
      // Only an engine that does not fit, and was not asked for, is passed over.
      const bool shaped = offer.name == cuda::kTensorName && NamesShapeAt(benchmark, size);
      if (named || shaped || absl::IsInternal(capacity.status()))
        RNSIGN_TRY(Annotate(capacity.status(), what));
      if (!capacity.ok()) continue;
      auto row = MeasureKernels(benchmark, offer, size, *capacity);
      RNSIGN_TRY(Annotate(row.status(), what));
      rows.push_back(*std::move(row));
    }
  }
  if (rows.empty()) return refusal;
  return rows;
}

}  // namespace rnsign::bench
