#include "cpu/lane_engine.h"

#include "cpu/lane_check.h"
#include "cpu/lane_power.h"

namespace rnsign::cpu {
namespace {

struct LaneKey final : KeyTables {
  LaneKey(const LaneMultiplier& multiplier, const PrivateKey& key)
      : size(key.size()),
        bytes(key.public_key().bytes()),
        check(multiplier, ModulusBits(size), key.public_key()) {
    // Takes a power out of Montgomery's form modulo its prime, in a multiplication modulo n.
    const BigInt scale =
        LaneRadix(multiplier, ModulusBits(size)) / LaneRadix(multiplier, PrimeBits(size));
    for (size_t i = 0; i < key.prime_count(); ++i) {
      const PrimeFactor factor = key.Factor(i);
      primes.emplace_back(multiplier, size, factor);
      weights.push_back(
          LimbsOf(factor.idempotent * scale % key.public_key().modulus(), ModulusBits(size)));
    }
  }

  std::vector<std::span<std::byte>> SecretRegions() override {
    std::vector<std::span<std::byte>> regions;
    for (size_t i = 0; i < primes.size(); ++i) {
      for (const auto region : primes[i].SecretRegions()) regions.push_back(region);
      regions.push_back(std::as_writable_bytes(std::span(weights[i])));
    }
    return regions;
  }

  KeySize size;
  size_t bytes;
  LaneCheckKey check;
  std::vector<LanePrime> primes;
  std::vector<SecretVector<Limb>> weights;  // What each prime's power is worth in the signature.
};

// As many signatures as there are lanes, and so a pass of exponentiations for each prime. A
// signature's primes are neighbours, so part of a wave needs fewer passes.
class Wave {
 public:
  Wave(const LaneMethod& method, KeySize size) : method_(method), size_(size) {}

  bool full() const { return count_ == method_.narrow.lanes; }

  void Add(const Task& task, size_t i) {
    const auto* key = static_cast<const LaneKey*>(task.key);
    rows_[count_++] = {key, task.inputs.subspan(i * key->bytes, key->bytes),
                       task.signatures.subspan(i * key->bytes, key->bytes), &task.verdicts[i]};
  }

  // Leaves the wave empty. Not inlined, so that its frame lies where `WipeStack` reaches.
  [[gnu::noinline]] void Sign(Partner* partner) {
    if (count_ == 0) return;
    Scratch scratch;
    const size_t limbs = CeilDiv(PrimeBits(size_), kLimbBits);
    std::array<LanePower, kMaxPrimes * kMaxLanes> room{};
    const std::span powers = std::span(room).first(count_ * primes_);
    for (size_t i = 0; i < powers.size(); ++i) {
      const Row& row = rows_[i / primes_];
      powers[i] = {&row.key->primes[i % primes_], row.input, {scratch.Take(limbs), limbs}};
    }

    const size_t half = RoundUp(CeilDiv(powers.size(), 2), method_.narrow.lanes);
    if (partner != nullptr && half < powers.size()) {
      partner->RunBoth([&] { Raise(powers.first(half)); }, [&] { Raise(powers.subspan(half)); });
    } else {
      Raise(powers);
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

  void Raise(std::span<const LanePower> powers) const {
    while (!powers.empty()) {
      const LaneMultiplier& multiplier =
          powers.size() > method_.narrow.lanes ? method_.wide : method_.narrow;
      const size_t count = std::min(powers.size(), multiplier.lanes);
      RaiseInLanes(multiplier, size_, powers.first(count));
      powers = powers.subspan(count);
    }
  }

  // The powers come by row, and then by prime.
  void Recombine(std::span<const LanePower> powers) const {
    LaneRing ring(method_.narrow, ModulusBits(size_));
    std::array<LaneRing::Number, kMaxPrimes> terms{};
    const LaneRing::Number weight = ring.New();
    for (size_t lane = 0; lane < count_; ++lane)
      ring.SetModulus(lane, rows_[lane].key->check.modulus);
    for (size_t prime = 0; prime < primes_; ++prime) {
      terms[prime] = ring.New();
      for (size_t lane = 0; lane < count_; ++lane) {
        ring.Put(terms[prime], lane, powers[lane * primes_ + prime].result);
        ring.Put(weight, lane, rows_[lane].key->weights[prime]);
      }
      ring.Multiply(terms[prime], terms[prime], weight);
    }
    for (size_t lane = 0; lane < count_; ++lane) {
      const std::span<const Limb> n = rows_[lane].key->check.modulus.limbs;
      Limbs sum = ring.Get(terms[0], lane);
      for (size_t prime = 1; prime < primes_; ++prime)
        AddModulo(sum.data(), ring.Get(terms[prime], lane).data(), n.data(), n.size());
      StoreBigEndian(sum, rows_[lane].signature);
    }
  }

  void Check() const {
    std::array<LaneCheck, kMaxLanes> checks;
    for (size_t i = 0; i < count_; ++i)
      checks[i] = {&rows_[i].key->check, rows_[i].signature, rows_[i].input, rows_[i].verdict};
    CheckInLanes(method_.narrow, ModulusBits(size_), std::span(checks).first(count_));
    for (const Row& row : std::span(rows_).first(count_)) {
      if (*row.verdict != Verdict::kPassed) Wipe(row.signature.data(), row.signature.size());
    }
  }

  const LaneMethod& method_;
  KeySize size_;
  size_t primes_ = PrimeCount(size_);
  std::array<Row, kMaxLanes> rows_{};
  size_t count_ = 0;
};

class LaneEngine final : public Engine {
 public:
  explicit LaneEngine(const LaneMethod* method) : method_(method) {}

  absl::StatusOr<Capacity> CapacityFor(KeySize size) const override {
    RNSIGN_TRY(RequireRegularSize(size));
    const size_t wave = method_->narrow.lanes;
    return Capacity{.wave = wave, .uses_partner = wave == 1};
  }

  std::unique_ptr<KeyTables> Prepare(const PrivateKey& key) const override {
    auto tables = std::make_unique<LaneKey>(method_->narrow, key);
    WipeStack();
    return tables;
  }

  absl::Status Sign(std::span<const Task> tasks, Partner* partner) override {
    if (tasks.empty()) return absl::OkStatus();
    Wave wave(*method_, static_cast<const LaneKey*>(tasks.front().key)->size);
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
  const LaneMethod* method_;
};

}  // namespace

std::shared_ptr<Engine> NewLaneEngine(const LaneMethod* method) {
  return std::make_shared<LaneEngine>(method);
}

}  // namespace rnsign::cpu
