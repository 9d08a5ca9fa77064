#include <deque>
#include <set>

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
  std::vector all = {&kIfmaLanesTwin.wide, &kIfmaSingleTwin.narrow, &kIfmaSingleTwin.wide};
#ifdef __x86_64__
  if (cpu::HostFeatures().avx2) all.push_back(&cpu::kAvx2Lanes.wide);
  if (cpu::HostFeatures().ifma)
    all.insert(all.end(),
               {&cpu::kIfmaLanes.wide, &cpu::kIfmaSingle.narrow, &cpu::kIfmaSingle.wide});
#endif
  return all;
}

std::vector<cpu::Limb> AsWords(const BigInt& value) {
  std::vector<cpu::Limb> limbs(BitLength(value) / 64 + 1);
  ToWords(value, limbs);
  return limbs;
}

// What lane_multiplier.h describes, step by step.
BigInt FoldAndReduce(const LaneMultiplier& multiplier, size_t bits, BigInt t, const BigInt& m) {
  const size_t step_bits = multiplier.digit_bits * multiplier.digit_multiple;
  const BigInt step = PowerOfTwo(step_bits), fold = Inverse(step, m);
  for (size_t i = 1; i < multiplier.Digits(bits) / multiplier.digit_multiple; ++i)
    t = (t >> step_bits) + t % step * fold;
  return (t + Mod(-t * Inverse(m, step), step) * m) >> step_bits;
}

// A lane's number as it stands, unreduced.
BigInt Unreduced(const LaneMultiplier& multiplier, size_t bits, const uint64_t* x, size_t lane) {
  const uint64_t mask = (uint64_t{1} << multiplier.digit_bits) - 1;
  BigInt value;
  for (size_t i = multiplier.Digits(bits); i-- > 0;)
    value = (value << multiplier.digit_bits) + (x[i * multiplier.lanes + lane] & mask);
  return value;
}

// Each result must be exact, which shows that no column has overflowed.
void CompareWithGmp(const LaneMultiplier& multiplier, size_t bits, size_t round) {
  const BigInt bound = PowerOfTwo(bits);
  const BigInt step = PowerOfTwo(multiplier.digit_bits * multiplier.digit_multiple);
  Random random;
  const std::vector<BigInt> values = random.EdgeThenRandomBelow(4 * bound, 12);
  // The last has a fold whose digits are all at their largest, and so divides F * fold - 1.
  const BigInt full_fold = (bound / step) - 1;
  const std::vector<BigInt> moduli = {bound - 1, 3, bound / 2 + 1, random.Below(bound) | 1,
                                      step * full_fold - 1};
  const auto a = [&](size_t lane) { return values[(round + lane) % values.size()]; };
  const auto b = [&](size_t lane) { return values[(round / 3 + 5 * lane) % values.size()]; };
  const auto m = [&](size_t lane) { return moduli[(round + lane) % moduli.size()]; };

  std::deque<cpu::LaneModulus<>> held;
  LaneRing ring(multiplier, bits);
  const std::array x = {ring.New(), ring.New()};
  for (size_t lane = 0; lane < multiplier.lanes; ++lane) {
    ring.SetModulus(lane, held.emplace_back(multiplier, bits, m(lane)));
    ring.Put(x[0], lane, AsWords(a(lane)));
    ring.Put(x[1], lane, AsWords(b(lane)));
  }
  // The second time, the operands are as the multiplier left them.
  for (int time = 0; time < 2; ++time) {
    std::vector<std::array<BigInt, 2>> products;
    for (size_t lane = 0; lane < multiplier.lanes; ++lane) {
      const BigInt first = Unreduced(multiplier, bits, x[0], lane);
      products.push_back({first * first, first * Unreduced(multiplier, bits, x[1], lane)});
      if (time == 0) REQUIRE(products.back()[1] == a(lane) * b(lane));
    }
    ring.Multiply(x[1], x[0], x[1]);
    ring.Square(x[0], x[0]);
    for (size_t lane = 0; lane < multiplier.lanes; ++lane) {
      CAPTURE(multiplier.lanes, multiplier.digit_bits, bits, round, time, lane);
      for (const size_t i : {0, 1}) {
        const BigInt result = Unreduced(multiplier, bits, x[i], lane);
        REQUIRE(result == FoldAndReduce(multiplier, bits, products[lane][i], m(lane)));
        REQUIRE(result <= products[lane][i] / cpu::LaneRadix(multiplier, bits) + 2 * m(lane));
      }
    }
  }
}

TEST_CASE("Lane arithmetic agrees with GMP at every length, with full columns", "[cpu]") {
  std::set<size_t> lengths;
  for (const KeySize size : kRegularKeySizes) lengths.insert({PrimeBits(size), ModulusBits(size)});
  for (const LaneMultiplier* multiplier : Multipliers()) {
    for (const size_t bits : lengths) {
      // Two numbers share their vectors only modulo primes.
      if (multiplier->lanes == 2 && bits > PrimeBits(KeySize::k8192)) continue;
      for (size_t round = 0; round < 60; round += multiplier->lanes)
        CompareWithGmp(*multiplier, bits, round);
    }
  }
}

// Modulo 2^1024 - 1, these products have long runs of digits at their largest.
TEST_CASE("A carry ripples through a whole number, and not into its neighbour", "[cpu]") {
  for (const LaneMultiplier* multiplier : Multipliers()) {
    const BigInt m = PowerOfTwo(1024) - 1;
    const cpu::LaneModulus modulus(*multiplier, 1024, m);
    for (size_t shift = 0; shift < 1024; shift += 26) {
      LaneRing ring(*multiplier, 1024);
      const std::array x = {ring.New(), ring.New()};
      const auto a = [&](size_t lane) -> BigInt { return m - lane % 2; };
      const BigInt b = PowerOfTwo(shift) + 1;
      for (size_t lane = 0; lane < multiplier->lanes; ++lane) {
        ring.SetModulus(lane, modulus);
        ring.Put(x[0], lane, AsWords(a(lane)));
        ring.Put(x[1], lane, AsWords(b));
      }
      ring.Multiply(x[0], x[0], x[1]);
      for (size_t lane = 0; lane < multiplier->lanes; ++lane) {
        REQUIRE(Unreduced(*multiplier, 1024, x[0], lane) ==
                FoldAndReduce(*multiplier, 1024, a(lane) * b, m));
      }
    }
  }
}

TEST_CASE("Each lane reads its own entry of a table", "[cpu]") {
  for (const LaneMultiplier* multiplier : Multipliers()) {
    const uint32_t entries = 32;
    const std::vector<BigInt> values = Random().EdgeThenRandomBelow(PowerOfTwo(1024), 64);
    LaneRing ring(*multiplier, 1024);
    const LaneRing::Number table = ring.NewTable(entries);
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
        REQUIRE(Unreduced(*multiplier, 1024, x, lane) == values[indices[lane] + lane]);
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
