#include "cpu/lane_power.h"

#include "core/engine.h"
#include "core/recoding.h"

namespace rnsign::cpu {
namespace {

Schedule LaneSchedule(const LaneMultiplier& multiplier, KeySize size) {
  return {.exponent_bits = static_cast<uint32_t>(PrimeBits(size)),
          .window_bits = multiplier.window_bits(multiplier.Digits(PrimeBits(size)))};
}

// The machine of `Exponentiate`. A digit here is a table index for each lane.
class LaneMachine {
 public:
  using Indices = std::array<uint64_t, kMaxLanes>;

  LaneMachine(LaneRing& ring, uint32_t entries)
      : ring_(ring), entries_(entries), table_(ring.NewTable(entries)) {}

  LaneRing::Number accumulator() const { return accumulator_; }

  void Store(uint32_t entry) {
    ring_.Store(table_, entry, accumulator_);
    if (entry == 0) ring_.Copy(operand_, accumulator_);
  }
  void Load(const Indices& digit) { ring_.Select(accumulator_, table_, entries_, digit.data()); }
  void Square() { ring_.Square(accumulator_, accumulator_); }
  void Multiply(const Indices& digit) {
    PausePoint();
    ring_.Select(operand_, table_, entries_, digit.data());
    ring_.Multiply(accumulator_, accumulator_, operand_);
  }
  // While the table is built, the factor is always its first entry.
  void Multiply(uint32_t /*entry*/) {
    PausePoint();
    ring_.Multiply(accumulator_, accumulator_, operand_);
  }

 private:
  LaneRing& ring_;
  uint32_t entries_;
  LaneRing::Number accumulator_ = ring_.New();
  LaneRing::Number operand_ = ring_.New();
  LaneRing::Number table_;
};

// The exponents, read a digit of each at a time.
struct Exponents {
  LaneMachine::Indices operator[](size_t i) const {
    LaneMachine::Indices indices{};
    for (size_t lane = 0; lane < powers.size(); ++lane)
      indices[lane] = powers[lane].prime->digits[i];
    return indices;
  }

  std::span<const LanePower> powers;
};

// x = the input, in Montgomery's form, by Horner's rule on pieces as long as a prime can be. Each
// sum is below 4 * 2^PrimeBits <= R / 4 and each factor below p, so each product is below 3p.
void Enter(LaneRing& ring, KeySize size, std::span<const LanePower> powers, LaneRing::Number x) {
  const LaneRing::Number factor = ring.New();
  for (size_t piece = PrimeCount(size); piece-- > 0;) {
    for (size_t lane = 0; lane < powers.size(); ++lane) {
      const LanePrime& prime = *powers[lane].prime;
      ring.AddBits(x, lane, LoadBigEndian(powers[lane].input), piece * PrimeBits(size),
                   PrimeBits(size));
      ring.Put(factor, lane, piece > 0 ? prime.shift : prime.modulus.r_squared);
    }
    ring.Multiply(x, x, factor);
  }
}

}  // namespace

LanePrime::LanePrime(const LaneMultiplier& multiplier, KeySize size, const PrimeFactor& factor)
    : modulus(multiplier, PrimeBits(size), factor.prime),
      shift(LimbsOf((LaneRadix(multiplier, PrimeBits(size)) << PrimeBits(size)) % factor.prime,
                    PrimeBits(size))),
      digits(LaneSchedule(multiplier, size).digits()) {
  Recode(factor, LaneSchedule(multiplier, size), digits);
}

std::vector<std::span<std::byte>> LanePrime::SecretRegions() {
  std::vector<std::span<std::byte>> regions = {std::as_writable_bytes(std::span(digits))};
  for (SecretVector<Limb>* limbs : {&modulus.limbs, &modulus.fold, &modulus.r_squared, &shift})
    regions.push_back(std::as_writable_bytes(std::span(*limbs)));
  return regions;
}

void RaiseInLanes(const LaneMultiplier& multiplier, KeySize size,
                  std::span<const LanePower> powers) {
  const Schedule schedule = LaneSchedule(multiplier, size);
  LaneRing ring(multiplier, PrimeBits(size));
  LaneMachine machine(ring, schedule.entries());
  for (size_t lane = 0; lane < powers.size(); ++lane)
    ring.SetModulus(lane, powers[lane].prime->modulus);
  Enter(ring, size, powers, machine.accumulator());
  Exponentiate(machine, schedule, Exponents{powers});
  for (size_t lane = 0; lane < powers.size(); ++lane) {
    const std::span<Limb> result = powers[lane].result;
    std::copy_n(ring.Get(machine.accumulator(), lane).begin(), result.size(), result.begin());
  }
}

}  // namespace rnsign::cpu
