#include "cpu/cpu_features.h"
#include "cpu/lane_check.h"
#include "tests/support/helpers.h"
#include "tests/support/ifma_twin.h"

namespace rnsign::testing {
namespace {

using cpu::LaneMultiplier;
using cpu::LaneRing;

// The twins, and what this CPU runs natively.
std::vector<const LaneMultiplier*> Multipliers() {
  std::vector all = {&kIfmaLanesTwin, &kIfmaSingleTwin};
#ifdef __x86_64__
  if (cpu::HostFeatures().avx2) all.push_back(&cpu::kAvx2Lanes);
  if (cpu::HostFeatures().ifma) all.insert(all.end(), {&cpu::kIfmaLanes, &cpu::kIfmaSingle});
#endif
  return all;
}

std::vector<cpu::Limb> AsWords(const BigInt& value) {
  std::vector<cpu::Limb> limbs(BitLength(value) / 64 + 1);
  ToWords(value, limbs);
  return limbs;
}

// Each result must be the exact (t + qm) / R, which shows that no column has overflowed.
void CompareWithGmp(const LaneMultiplier& multiplier, size_t bits, size_t round) {
  const BigInt bound = PowerOfTwo(bits);
  const BigInt radix = PowerOfTwo(LaneRing::RadixBits(multiplier, bits));
  Random random;
  const std::vector<BigInt> values = random.EdgeThenRandomBelow(2 * bound, 12);
  const std::vector<BigInt> moduli = {bound - 1, bound - 1 - 2 * random.Below(1 << 20), 3,
                                      bound / 2 + 1, random.Below(bound) | 1};
  const auto a = [&](size_t lane) { return values[(round + lane) % values.size()]; };
  const auto b = [&](size_t lane) { return values[(round / 3 + 5 * lane) % values.size()]; };
  const auto m = [&](size_t lane) { return moduli[(round + lane) % moduli.size()]; };
  // Its quotient is R - 1, whose digits are all at their largest.
  const auto t = [&](size_t lane) -> BigInt { return m(lane) + a(lane) * radix; };

  LaneRing ring(multiplier, bits);
  const std::array x = {ring.New(), ring.New(), ring.New(), ring.New(2)};
  for (size_t lane = 0; lane < multiplier.lanes; ++lane) {
    ring.SetModulus(lane, AsWords(m(lane)));
    ring.Put(x[0], lane, AsWords(a(lane)));
    ring.Put(x[1], lane, AsWords(b(lane)));
    ring.Put(x[3], lane, AsWords(t(lane)), 2);
  }
  ring.Multiply(x[1], x[0], x[1]);
  ring.Square(x[0], x[0]);
  ring.Reduce(x[2], x[3]);
  for (size_t lane = 0; lane < multiplier.lanes; ++lane) {
    CAPTURE(multiplier.lanes, multiplier.digit_bits, bits, round, lane);
    const auto reduced = [&](const BigInt& value) -> BigInt {
      return (value + Mod(-value * Inverse(m(lane), radix), radix) * m(lane)) / radix;
    };
    REQUIRE(FromWords(ring.Get(x[0], lane)) == reduced(a(lane) * a(lane)));
    REQUIRE(FromWords(ring.Get(x[1], lane)) == reduced(a(lane) * b(lane)));
    REQUIRE(FromWords(ring.Get(x[2], lane)) == reduced(t(lane)));
  }
}

TEST_CASE("Lane arithmetic agrees with GMP, with columns at their fullest", "[cpu]") {
  for (const LaneMultiplier* multiplier : Multipliers()) {
    for (const size_t bits : {512, 1024, 1536, 2048, 3072, 4096}) {
      for (size_t round = 0; round < 36; ++round) CompareWithGmp(*multiplier, bits, round);
    }
  }
}

TEST_CASE("Each lane reads its own entry of a table", "[cpu]") {
  for (const LaneMultiplier* multiplier : Multipliers()) {
    const uint32_t entries = 1U << multiplier->window_bits;
    const std::vector<BigInt> values = Random().EdgeThenRandomBelow(PowerOfTwo(1024), 64);
    LaneRing ring(*multiplier, 1024);
    const LaneRing::Number table = ring.New(entries);
    const LaneRing::Number x = ring.New();
    for (uint32_t entry = 0; entry < entries; ++entry) {
      for (size_t lane = 0; lane < multiplier->lanes; ++lane)
        ring.Put(x, lane, AsWords(values[entry + lane]));
      ring.Store(table, entry, x);
    }
    for (uint32_t round = 0; round < entries; ++round) {
      std::array<uint64_t, 8> indices{};
      for (size_t lane = 0; lane < 8; ++lane) indices[lane] = (round + 7 * lane) % entries;
      ring.Select(x, table, entries, indices.data());
      for (size_t lane = 0; lane < multiplier->lanes; ++lane)
        REQUIRE(FromWords(ring.Get(x, lane)) == values[indices[lane] + lane]);
    }
  }
}

TEST_CASE("The check in lanes passes only the one right signature", "[cpu]") {
  const PrivateKey key = DataKey("modulus-2047.pem");
  const BigInt& n = key.public_key().modulus();
  const BigInt s = Random().Below(n);
  Bytes input(256);
  ToBigEndian(PowMod(s, 65537, n), input);
  const std::vector<BigInt> candidates = {s + n, s, (s + key.Factor(0).prime) % n, 0};
  std::vector<Bytes> signatures(candidates.size(), Bytes(256));
  for (size_t i = 0; i < candidates.size(); ++i) ToBigEndian(candidates[i], signatures[i]);

  for (const LaneMultiplier* multiplier : Multipliers()) {
    const cpu::LaneCheckKey check_key(*multiplier, 2048, key.public_key());
    std::vector<Verdict> verdicts(candidates.size());
    std::vector<cpu::LaneCheck> checks;
    checks.reserve(candidates.size());
    for (size_t i = 0; i < candidates.size(); ++i)
      checks.push_back({&check_key, signatures[i], input, &verdicts[i]});
    const size_t step = std::min(multiplier->lanes, checks.size());
    for (size_t i = 0; i < checks.size(); i += step)
      cpu::CheckInLanes(*multiplier, 2048, std::span(checks).subspan(i, step));
    CHECK(verdicts ==
          std::vector{Verdict::kFailed, Verdict::kPassed, Verdict::kFailed, Verdict::kFailed});
  }
}

}  // namespace
}  // namespace rnsign::testing
