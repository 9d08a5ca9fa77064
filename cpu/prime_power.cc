#include "cpu/prime_power.h"

#include "core/engine.h"
#include "core/recoding.h"
#include "cpu/scratch.h"
#include "cpu/table_pass.h"

namespace rnsign::cpu {
namespace {

// The exponent's length is that of the prime in whole limbs, which the key's size gives away.
// A six-bit window saves no time at any size: its table pass costs what its multiplications save.
Schedule ScheduleFor(const BigInt& prime) {
  const auto bits = static_cast<uint32_t>(RoundUp(BitLength(prime), kLimbBits));
  return {.exponent_bits = bits, .window_bits = bits <= 512 ? 4U : 5U};
}

// The machine of `Exponentiate`.
class Machine {
 public:
  Machine(const Field& field, Schedule schedule)
      : field_(field), limbs_(field.element_limbs()), entries_(schedule.entries()) {}

  Limb* accumulator() { return accumulator_; }

  void Store(uint32_t entry) { std::copy_n(accumulator_, limbs_, table_ + entry * limbs_); }
  void Load(uint32_t digit) { SelectEntry(accumulator_, table_, entries_, limbs_, digit); }
  void Square() { field_.Square(accumulator_); }
  void Multiply(uint32_t digit) {
    PausePoint();
    SelectEntry(operand_, table_, entries_, limbs_, digit);
    field_.Multiply(accumulator_, operand_);
  }

 private:
  const Field& field_;
  size_t limbs_;
  uint32_t entries_;
  Scratch scratch_;
  Limb* accumulator_ = scratch_.Take(limbs_);
  Limb* operand_ = scratch_.Take(limbs_);
  Limb* table_ = scratch_.Take(entries_ * limbs_);
};

}  // namespace

PrimePower::PrimePower(std::unique_ptr<Field> field, const PrimeFactor& factor)
    : field_(std::move(field)), schedule_(ScheduleFor(factor.prime)), digits_(schedule_.digits()) {
  Recode(factor, schedule_, digits_);
}

Limbs PrimePower::Raise(const Limbs& input) const {
  Machine machine(*field_, schedule_);
  field_->Enter(machine.accumulator(), input);
  Exponentiate(machine, schedule_, digits_.data());
  return field_->Leave(machine.accumulator());
}

std::vector<std::span<std::byte>> PrimePower::SecretRegions() {
  std::vector<std::span<std::byte>> regions = field_->SecretRegions();
  regions.push_back(std::as_writable_bytes(std::span(digits_)));
  return regions;
}

}  // namespace rnsign::cpu
