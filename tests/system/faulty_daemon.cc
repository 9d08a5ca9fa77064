// rnsignd-faulty --listen ADDR --config FILE is rnsignd on CPU engines whose memory can be made to
// fail: while the file faults/ENGINE or faults/all exists, that engine reads damaged tables.
#include "core/log.h"
#include "server/daemon.h"

namespace rnsign::testing {
namespace {

class FaultyEngine final : public Engine {
 public:
  FaultyEngine(std::string name, std::shared_ptr<Engine> real)
      : name_(std::move(name)), real_(std::move(real)) {}

  absl::StatusOr<Capacity> CapacityFor(KeySize size) const override {
    return real_->CapacityFor(size);
  }

  std::unique_ptr<KeyTables> Prepare(const PrivateKey& key) const override {
    auto tables = std::make_unique<Tables>();
    tables->sound = real_->Prepare(key);
    tables->damaged = real_->Prepare(key);
    for (std::byte& byte : tables->damaged->SecretRegions().front()) byte ^= std::byte{2};
    return tables;
  }

  absl::Status Sign(std::span<const Task> tasks, Partner* partner) override {
    const bool fails =
        std::filesystem::exists("faults/" + name_) || std::filesystem::exists("faults/all");
    std::vector<Task> own(tasks.begin(), tasks.end());
    for (Task& task : own) {
      const auto& tables = static_cast<const Tables&>(*task.key);
      task.key = (fails ? tables.damaged : tables.sound).get();
    }
    return real_->Sign(own, partner);
  }

 private:
  struct Tables final : KeyTables {
    std::vector<std::span<std::byte>> SecretRegions() override { return sound->SecretRegions(); }

    std::unique_ptr<KeyTables> sound, damaged;
  };

  std::string name_;
  std::shared_ptr<Engine> real_;
};

absl::Status Run(const char* listen, const char* config_file) {
  const auto read = [&] {
    auto config = server::LoadConfig(config_file);
    if (config.ok()) config->server.listen = listen;
    return config;
  };
  Platform platform{.cpu_engines = ThisMachine().cpu_engines, .first_retest = Seconds(0.1)};
  for (EngineOffer& offer : platform.cpu_engines) {
    if (offer.engine.ok()) offer.engine = std::make_shared<FaultyEngine>(offer.name, *offer.engine);
  }
  RNSIGN_ASSIGN(const server::Config config, read());
  return server::Serve(config, read, std::move(platform));
}

}  // namespace
}  // namespace rnsign::testing

int main(int argc, char** argv) {
  rnsign::HardenProcess();
  if (argc != 5) return rnsign::kExitUsage;
  const absl::Status status = rnsign::testing::Run(argv[2], argv[4]);
  if (!status.ok()) rnsign::Log(rnsign::Severity::kError, status.message());
  return status.ok() ? 0 : rnsign::kExitFailure;
}
