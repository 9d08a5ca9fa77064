#include "cpu/engines.h"
#include "tests/leaks/leaks.h"

namespace rnsign::testing {
namespace {

// The portable engine, and beside it a needless computation that leaks.
class Control final : public Engine {
 public:
  explicit Control(bool branches) : branches_(branches) {}

  absl::StatusOr<Capacity> CapacityFor(KeySize size) const override {
    return real_->CapacityFor(size);
  }

  std::unique_ptr<KeyTables> Prepare(const PrivateKey& key) const override {
    auto tables = std::make_unique<Tables>();
    tables->real = real_->Prepare(key);
    tables->modulus = key.public_key().modulus();
    tables->exponent.resize(key.public_key().bytes());
    ToBigEndian(key.Factor(0).exponent, tables->exponent);
    return tables;
  }

  absl::Status Sign(std::span<const Task> tasks, Partner* partner) override {
    for (Task task : tasks) {
      const auto& tables = static_cast<const Tables&>(*task.key);
      Leak(tables, FromBigEndian(task.inputs.first(tables.exponent.size())));
      task.key = tables.real.get();
      RNSIGN_TRY(real_->Sign({&task, 1}, partner));
    }
    return absl::OkStatus();
  }

 private:
  struct Tables final : KeyTables {
    std::vector<std::span<std::byte>> SecretRegions() override {
      return {std::as_writable_bytes(std::span(exponent))};
    }

    std::unique_ptr<KeyTables> real;
    BigInt modulus;
    std::vector<uint8_t> exponent;
  };

  void Leak(const Tables& tables, const BigInt& input) {
    BigInt product = input;
    for (const uint8_t byte : tables.exponent) {
      if (!branches_) {
        table_[0] = table_[byte];
      } else if (byte % 2 == 1) {
        product = product * input % tables.modulus;
      }
    }
  }

  bool branches_;
  volatile uint8_t table_[256] = {};
  std::shared_ptr<Engine> real_ = cpu::OfferEngines().back().engine.value();
};

}  // namespace

std::shared_ptr<Engine> NewControl(std::string_view name) {
  return std::make_shared<Control>(name == "control-branch");
}

}  // namespace rnsign::testing
