#include "cpu/field_engine.h"

#include "cpu/check.h"
#include "cpu/montgomery.h"
#include "cpu/prime_power.h"

namespace rnsign::cpu {
namespace {

class FieldKey final : public KeyTables {
 public:
  FieldKey(const FieldMethod& method, const PrivateKey& key)
      : bytes_(key.public_key().bytes()),
        modulus_(*method.multiplier, key.public_key().modulus()),
        checker_(*method.multiplier, key.public_key()) {
    for (size_t i = 0; i < key.prime_count(); ++i) {
      const PrimeFactor factor = key.Factor(i);
      powers_.emplace_back(method.new_field(factor.prime, key), factor);
      idempotents_.push_back(modulus_.Constant(factor.idempotent, 1));
    }
  }

  std::vector<std::span<std::byte>> SecretRegions() override {
    std::vector<std::span<std::byte>> regions;
    for (size_t i = 0; i < powers_.size(); ++i) {
      for (const auto region : powers_[i].SecretRegions()) regions.push_back(region);
      regions.push_back(std::as_writable_bytes(std::span(idempotents_[i])));
    }
    return regions;
  }

  // Not inlined, so that its frame lies where `WipeStack` reaches.
  [[gnu::noinline]] void Sign(const Task& task, Partner* partner) const {
    for (size_t i = 0; i < task.verdicts.size(); ++i) {
      const ByteView input = task.inputs.subspan(i * bytes_, bytes_);
      const MutableByteView signature = task.signatures.subspan(i * bytes_, bytes_);
      StoreBigEndian(PrivateOperation(LoadBigEndian(input), partner), signature);
      task.verdicts[i] = checker_.Check(signature, input);
      if (task.verdicts[i] != Verdict::kPassed) Wipe(signature.data(), bytes_);
    }
  }

 private:
  Limbs PrivateOperation(const Limbs& input, Partner* partner) const {
    const auto sum_of_shares = [&](size_t first, size_t end) {
      Limbs sum{};
      for (size_t i = first; i < end; ++i)
        modulus_.AddProduct(sum.data(), powers_[i].Raise(input).data(), idempotents_[i].data());
      return sum;
    };
    if (partner == nullptr) return sum_of_shares(0, powers_.size());
    const size_t half = CeilDiv(powers_.size(), 2);
    Limbs signature, rest;
    partner->RunBoth([&] { signature = sum_of_shares(0, half); },
                     [&] { rest = sum_of_shares(half, powers_.size()); });
    AddModulo(signature.data(), rest.data(), modulus_.modulus(), modulus_.size());
    return signature;
  }

  size_t bytes_;
  Montgomery modulus_;
  std::vector<PrimePower> powers_;
  std::vector<SecretVector<Limb>> idempotents_;  // In Montgomery's form.
  Checker checker_;
};

class FieldEngine final : public Engine {
 public:
  explicit FieldEngine(FieldMethod method) : method_(std::move(method)) {}

  absl::StatusOr<Capacity> CapacityFor(KeySize size) const override {
    if (method_.require_size != nullptr) RNSIGN_TRY(method_.require_size(size));
    return Capacity{.uses_partner = true};
  }

  std::unique_ptr<KeyTables> Prepare(const PrivateKey& key) const override {
    auto tables = std::make_unique<FieldKey>(method_, key);
    WipeStack();
    return tables;
  }

  absl::Status Sign(std::span<const Task> tasks, Partner* partner) override {
    for (const Task& task : tasks) static_cast<const FieldKey*>(task.key)->Sign(task, partner);
    WipeStack();
    return absl::OkStatus();
  }

 private:
  FieldMethod method_;
};

}  // namespace

std::shared_ptr<Engine> NewFieldEngine(FieldMethod method) {
  return std::make_shared<FieldEngine>(std::move(method));
}

}  // namespace rnsign::cpu
