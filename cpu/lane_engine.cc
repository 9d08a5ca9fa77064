#include "cpu/lane_engine.h"

#include "core/recoding.h"
#include "cpu/lane_check.h"

namespace rnsign::cpu {
namespace {

constexpr size_t kMaxLanes = 8;

Schedule ScheduleFor(const LaneMultiplier& multiplier, KeySize size) {
  return {.exponent_bits = static_cast<uint32_t>(PrimeBits(size)),
          .window_bits = size == KeySize::k1024 ? 4 : multiplier.window_bits};
}

SecretVector<Limb> ToLimbs(const BigInt& value, size_t bits) {
  SecretVector<Limb> limbs(bits / kLimbBits);
  ToWords(value, limbs);
  return limbs;
}

// R is the radix modulo the prime, and S the radix modulo n.
struct LanePrime {
  LanePrime(const LaneMultiplier& multiplier, const PrivateKey& key, const PrimeFactor& factor) {
    const KeySize size = key.size();
    const BigInt& n = key.public_key().modulus();
    const BigInt r = PowerOfTwo(LaneRing::RadixBits(multiplier, PrimeBits(size)));
    const BigInt s = PowerOfTwo(LaneRing::RadixBits(multiplier, ModulusBits(size)));
    prime = ToLimbs(factor.prime, PrimeBits(size));
    r_cubed = ToLimbs(r * r * r % factor.prime, PrimeBits(size));
    weight = ToLimbs(factor.idempotent * (s * Inverse(r, n) % n) % n, ModulusBits(size));
    digits.resize(ScheduleFor(multiplier, size).digits());
    Recode(factor, ScheduleFor(multiplier, size), digits);
  }

  SecretVector<Limb> prime;
  SecretVector<Limb> r_cubed;
  SecretVector<Limb> weight;  // The idempotent times S / R: a power stays in Montgomery's form.
  SecretBytes digits;
};

struct LaneKey final : KeyTables {
  LaneKey(const LaneMultiplier& multiplier, const PrivateKey& key)
      : size(key.size()),
        bytes(key.public_key().bytes()),
        primes{{{multiplier, key, key.Factor(0)}, {multiplier, key, key.Factor(1)}}},
        check(multiplier, ModulusBits(size), key.public_key()) {}

  std::vector<std::span<std::byte>> SecretRegions() override {
    std::vector<std::span<std::byte>> regions;
    for (LanePrime& each : primes) {
      for (SecretVector<Limb>* limbs : {&each.prime, &each.r_cubed, &each.weight})
        regions.push_back(std::as_writable_bytes(std::span(*limbs)));
      regions.push_back(std::as_writable_bytes(std::span(each.digits)));
    }
    return regions;
  }

  KeySize size;
  size_t bytes;
  std::array<LanePrime, 2> primes;
  LaneCheckKey check;
};

// The machine of `Exponentiate`. A digit here is a table index for each lane.
class LaneMachine {
 public:
  using Indices = std::array<uint64_t, kMaxLanes>;

  LaneMachine(LaneRing& ring, uint32_t entries)
      : ring_(ring), entries_(entries), table_(ring.New(entries)) {}

  LaneRing::Number accumulator() const { return accumulator_; }

  void Store(uint32_t entry) {
    ring_.Store(table_, entry, accumulator_);
    if (entry == 0) ring_.Copy(operand_, accumulator_);
  }
  void Load(const Indices& digit) { ring_.Select(accumulator_, table_, entries_, digit.data()); }
  void Square() { ring_.Square(accumulator_, accumulator_); }
  void Multiply(const Indices& digit) {
    ring_.Select(operand_, table_, entries_, digit.data());
    ring_.Multiply(accumulator_, accumulator_, operand_);
  }
  // While the table is built, the factor is always its first entry.
  void Multiply(uint32_t /*entry*/) { ring_.Multiply(accumulator_, accumulator_, operand_); }

 private:
  LaneRing& ring_;
  uint32_t entries_;
  LaneRing::Number table_;
  LaneRing::Number accumulator_ = ring_.New();
  LaneRing::Number operand_ = ring_.New();
};

// As many signatures as there are lanes, and so two passes of exponentiations. A signature's primes
// are neighbours, so half a wave needs only the first pass.
class Wave {
 public:
  Wave(const LaneMultiplier& multiplier, KeySize size) : multiplier_(multiplier), size_(size) {}

  bool full() const { return count_ == multiplier_.lanes; }

  void Add(const Task& task, size_t i) {
    const auto* key = static_cast<const LaneKey*>(task.key);
    rows_[count_++] = {key, task.inputs.subspan(i * key->bytes, key->bytes),
                       task.signatures.subspan(i * key->bytes, key->bytes), &task.verdicts[i]};
  }

  // Leaves the wave empty. Not inlined, so that its frame lies where `WipeStack` reaches.
  [[gnu::noinline]] void Sign(Partner* partner) {
    if (count_ == 0) return;
    Powers powers;
    const auto first = [&] { Raise(0, powers); };
    const auto second = [&] { Raise(multiplier_.lanes, powers); };
    const bool two_passes = 2 * count_ > multiplier_.lanes;
    if (two_passes && partner != nullptr) {
      partner->RunBoth(first, second);
    } else {
      first();
      if (two_passes) second();
    }
    Recombine(powers);
    Check();
    count_ = 0;
  }

 private:
  struct Row {
    const LaneKey* key;
    ByteView input;
    MutableByteView signature;
    Verdict* verdict;
  };
  using Powers = std::array<Limbs, 2 * kMaxLanes>;  // By row, and then by prime.

  // The exponents of one pass, read a digit of each at a time.
  struct Exponents {
    LaneMachine::Indices operator[](size_t i) const {
      LaneMachine::Indices indices{};
      for (size_t lane = 0; lane < lanes; ++lane) indices[lane] = digits[lane][i];
      return indices;
    }

    size_t lanes;
    std::array<const uint8_t*, kMaxLanes> digits;
  };

  // An input is below pR, so reducing it gives less than 2p, and so does every step after that.
  void Raise(size_t first, Powers& powers) const {
    const Schedule schedule = ScheduleFor(multiplier_, size_);
    LaneRing ring(multiplier_, PrimeBits(size_));
    LaneMachine machine(ring, schedule.entries());
    const LaneRing::Number input = ring.New(2);
    const LaneRing::Number r_cubed = ring.New();
    Exponents exponents{.lanes = std::min(multiplier_.lanes, 2 * count_ - first)};
    for (size_t lane = 0; lane < exponents.lanes; ++lane) {
      const Row& row = rows_[(first + lane) / 2];
      const LanePrime& prime = row.key->primes[(first + lane) % 2];
      ring.SetModulus(lane, prime.prime);
      ring.Put(input, lane, LoadBigEndian(row.input), 2);
      ring.Put(r_cubed, lane, prime.r_cubed);
      exponents.digits[lane] = prime.digits.data();
    }
    ring.Reduce(machine.accumulator(), input);
    ring.Multiply(machine.accumulator(), machine.accumulator(), r_cubed);
    Exponentiate(machine, schedule, exponents);
    for (size_t lane = 0; lane < exponents.lanes; ++lane)
      powers[first + lane] = ring.Get(machine.accumulator(), lane);
  }

  void Recombine(const Powers& powers) const {
    LaneRing ring(multiplier_, ModulusBits(size_));
    const std::array terms = {ring.New(), ring.New()};
    const LaneRing::Number weight = ring.New();
    for (size_t lane = 0; lane < count_; ++lane)
      ring.SetModulus(lane, rows_[lane].key->check.modulus);
    for (size_t prime = 0; prime < 2; ++prime) {
      for (size_t lane = 0; lane < count_; ++lane) {
        ring.Put(terms[prime], lane, powers[2 * lane + prime]);
        ring.Put(weight, lane, rows_[lane].key->primes[prime].weight);
      }
      ring.Multiply(terms[prime], terms[prime], weight);
    }
    for (size_t lane = 0; lane < count_; ++lane) {
      const std::vector<Limb>& n = rows_[lane].key->check.modulus;
      Limbs sum{};
      for (const LaneRing::Number term : terms)
        AddModulo(sum.data(), ring.Get(term, lane).data(), n.data(), n.size());
      StoreBigEndian(sum, rows_[lane].signature);
    }
  }

  void Check() const {
    std::array<LaneCheck, kMaxLanes> checks;
    for (size_t i = 0; i < count_; ++i)
      checks[i] = {&rows_[i].key->check, rows_[i].signature, rows_[i].input, rows_[i].verdict};
    CheckInLanes(multiplier_, ModulusBits(size_), std::span(checks).first(count_));
    for (const Row& row : std::span(rows_).first(count_)) {
      if (*row.verdict != Verdict::kPassed) Wipe(row.signature.data(), row.signature.size());
    }
  }

  const LaneMultiplier& multiplier_;
  KeySize size_;
  std::array<Row, kMaxLanes> rows_{};
  size_t count_ = 0;
};

class LaneEngine final : public Engine {
 public:
  explicit LaneEngine(const LaneMultiplier* multiplier) : multiplier_(multiplier) {}

  absl::StatusOr<Capacity> CapacityFor(KeySize size) const override {
    RNSIGN_TRY(RequireCommonSize(size));
    return Capacity{.wave = multiplier_->lanes, .uses_partner = multiplier_->lanes == 1};
  }

  std::unique_ptr<KeyTables> Prepare(const PrivateKey& key) const override {
    auto tables = std::make_unique<LaneKey>(*multiplier_, key);
    WipeStack();
    return tables;
  }

  absl::Status Sign(std::span<const Task> tasks, Partner* partner) override {
    if (tasks.empty()) return absl::OkStatus();
    Wave wave(*multiplier_, static_cast<const LaneKey*>(tasks.front().key)->size);
    for (const Task& task : tasks) {
      for (size_t i = 0; i < task.verdicts.size(); ++i) {
        wave.Add(task, i);
        if (wave.full()) wave.Sign(partner);
      }
    }
    wave.Sign(partner);
    WipeStack();
    return absl::OkStatus();
  }

 private:
  const LaneMultiplier* multiplier_;
};

}  // namespace

std::shared_ptr<Engine> NewLaneEngine(const LaneMultiplier* multiplier) {
  return std::make_shared<LaneEngine>(multiplier);
}

}  // namespace rnsign::cpu
