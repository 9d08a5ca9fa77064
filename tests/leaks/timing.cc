#include <absl/strings/str_format.h>

#include <cmath>

#include "core/random.h"
#include "signer/platform.h"
#include "tests/leaks/leaks.h"

namespace rnsign::testing {
namespace {

// dudect's own: beyond it, a leak is certain.
constexpr double kThreshold = 10;

struct Sample {
  bool group;
  double seconds;
};

// Welch's t, over the samples that are no slower than `limit`.
double WelchT(const std::vector<Sample>& samples, double limit) {
  std::array<double, 2> count{}, mean{}, squares{};
  for (const auto& [group, seconds] : samples) {
    if (seconds > limit) continue;
    const double step = seconds - mean[group];
    mean[group] += step / ++count[group];
    squares[group] += step * (seconds - mean[group]);
  }
  if (count[0] < 2 || count[1] < 2) return count[0] + count[1] > 30 ? INFINITY : 0;
  const auto variance_of_mean = [&](size_t i) { return squares[i] / (count[i] - 1) / count[i]; };
  return std::abs(mean[0] - mean[1]) / std::sqrt(variance_of_mean(0) + variance_of_mean(1));
}

// Interruptions only ever add time, so the slow tail is cut off at several places.
double LargestT(std::vector<Sample> samples) {
  std::ranges::sort(samples, {}, &Sample::seconds);
  double largest = 0;
  for (const size_t percent : {25, 50, 75, 90, 99, 100})
    largest =
        std::max(largest, WelchT(samples, samples[(samples.size() - 1) * percent / 100].seconds));
  return largest;
}

// An RSA-2048 key whose CRT exponents are nearly all zeros, or nearly all ones. With e = 2^16 + 1
// and d = 1 mod 2^16, the prime p = 1 + (ed - 1) / 2^16 has the exponent d.
PrivateKey KeyOfWeight(bool heavy) {
  std::vector<BigInt> primes;
  BigInt exponent = PowerOfTwo(1023) + PowerOfTwo(1022) + PowerOfTwo(16) + 1;
  if (heavy) exponent += PowerOfTwo(1021) - PowerOfTwo(40);
  for (; primes.size() < 2; exponent += PowerOfTwo(17)) {
    const BigInt candidate = 1 + ((65537 * exponent - 1) >> 16);
    if (mpz_probab_prime_p(candidate.get_mpz_t(), 25) != 0 && candidate % 65537 != 1)
      primes.push_back(candidate);
  }
  return PrivateKey::FromPrimes(primes, 65537).value();
}

// Group 0 has the input 1 or else the light key. Group 1 has random inputs and the heavy key.
std::vector<Sample> Collect(Engine& engine, bool varies_key, Seconds duration) {
  static const std::array keys = {KeyOfWeight(false), KeyOfWeight(true)};
  const size_t rows = engine.CapacityFor(KeySize::k2048).value().wave;
  const size_t bytes = keys[0].public_key().bytes();
  std::vector<uint8_t> inputs(rows * bytes), signatures(inputs.size());
  std::vector<Verdict> verdicts(rows);
  std::unique_ptr<KeyTables> tables = engine.Prepare(keys[1]);
  const auto time = [&] {
    std::ranges::fill(verdicts, Verdict::kFailed);
    const Task task{tables.get(), inputs, signatures, verdicts};
    const Time start = Clock().Now();
    RNSIGN_CHECK(engine.Sign({&task, 1}, nullptr).ok() && verdicts.back() == Verdict::kPassed);
    return Seconds(Clock().Now() - start).count();
  };

  std::vector<Sample> samples;
  for (const Time end = After(Clock().Now(), duration); samples.empty() || Clock().Now() < end;) {
    const bool group = RandomBelow(2) == 1;
    FillRandom(inputs);
    const uint8_t kept = group || varies_key ? 0xff : 0;
    for (size_t i = 0; i < inputs.size(); ++i)
      inputs[i] =
          (inputs[i] & kept & (i % bytes == 0 ? 0x7f : 0xff)) | uint8_t{i % bytes == bytes - 1};
    if (varies_key) {
      // Both keys' tables come to lie at the same addresses, and are warm when they are timed.
      tables.reset();
      tables = engine.Prepare(keys[group]);
      time();
    }
    samples.push_back({group, time()});
  }
  return samples;
}

}  // namespace

int CheckTiming(double seconds, const std::vector<std::string>& names) {
  std::vector<EngineOffer> offers = AllEngines();
  std::erase_if(offers, [&](const EngineOffer& offer) {
    return !names.empty() && std::ranges::count(names, offer.name) == 0;
  });
  if (offers.size() < names.size()) {
    absl::FPrintF(stderr, "there is no such engine; see `rnsign engines`\n");
    return 2;
  }
  offers.insert(offers.begin(), {"control-branch", NewControl("control-branch")});
  int status = 0;
  for (const auto& [name, engine, gpu] : offers) {
    if (!engine.ok()) absl::PrintF("%-20s not measured: %s\n", name, engine.status().message());
    for (int varies_key = 0; engine.ok() && varies_key < 2; ++varies_key) {
      const std::vector<Sample> samples = Collect(**engine, varies_key == 1, Seconds(seconds));
      const double t = LargestT(samples);
      absl::PrintF("%-20s %-24s %7d samples  |t| = %6.1f  %s\n", name,
                   varies_key == 1 ? "light or heavy exponent" : "fixed or random input",
                   samples.size(), t, t > kThreshold ? "LEAKS" : "no leak seen");
      std::fflush(stdout);
      if ((t > kThreshold) != name.starts_with("control")) status = 1;
    }
  }
  return status;
}

}  // namespace rnsign::testing
