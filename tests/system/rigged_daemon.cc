// rnsignd-rigged --listen ADDR --config FILE is rnsignd with two things that it must never have.
// While the file faults/ENGINE or faults/all exists, that CPU engine reads damaged tables. If the
// file gpu exists at the start, gpu-jeljeli on GPU 0 is a CPU engine in disguise, and faults/sticky
// ends it for good. And when the file dump appears, the process's memory is written to the file
// memory; dump-at-exit waits until the server has stopped.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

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
    const std::span<std::byte> region = tables->damaged->SecretRegions().front();
    for (std::byte& byte : region) byte ^= std::byte{2};
    return tables;
  }

  absl::Status Sign(std::span<const Task> tasks, Partner* partner) override {
    if (name_.starts_with("gpu") && std::filesystem::exists("faults/sticky")) needs_restart_ = true;
    if (needs_restart_) return absl::InternalError("an illegal memory access was encountered");
    const bool fails =
        std::filesystem::exists("faults/" + name_) || std::filesystem::exists("faults/all");
    std::vector<Task> own(tasks.begin(), tasks.end());
    for (Task& task : own) {
      const auto& tables = static_cast<const Tables&>(*task.key);
      task.key = (fails ? tables.damaged : tables.sound).get();
    }
    return real_->Sign(own, partner);
  }

  bool NeedsRestart() const override { return needs_restart_; }

 private:
  struct Tables final : KeyTables {
    std::vector<std::span<std::byte>> SecretRegions() override { return sound->SecretRegions(); }

    std::unique_ptr<KeyTables> sound, damaged;
  };

  std::string name_;
  std::shared_ptr<Engine> real_;
  std::atomic<bool> needs_restart_ = false;
};

void DumpIfAsked(const char* request) {
  if (!std::filesystem::exists(request)) return;
  const int out = creat("memory", 0600);
  const size_t page_bytes = getpagesize();
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    void *first = nullptr, *last = nullptr;
    char writable = 0;
    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote it.
    if (std::sscanf(line.c_str(), "%p-%p %*c%c", &first, &last, &writable) != 3 || writable != 'w')
      continue;
    for (auto* page = static_cast<char*>(first); page < last; page += page_bytes) {
      unsigned char resident = 0;
      if (mincore(page, page_bytes, &resident) == 0 && resident % 2 == 1)
        std::ignore = write(out, page, page_bytes);
    }
  }
  close(out);
  std::filesystem::remove(request);
}

void WatchForDumps(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    DumpIfAsked("dump");
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  DumpIfAsked("dump-at-exit");
}

absl::Status Run(const char* listen, const char* config_file) {
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const std::jthread watcher(WatchForDumps);
  const auto read = [&] {
    auto config = server::LoadConfig(config_file);
    if (config.ok()) config->server.listen = listen;
    return config;
  };
  Platform platform{.cpu_engines = ThisMachine().cpu_engines, .first_retest = Seconds(0.1)};
  for (EngineOffer& offer : platform.cpu_engines) {
    if (offer.engine.ok()) offer.engine = std::make_shared<FaultyEngine>(offer.name, *offer.engine);
  }
  if (std::filesystem::exists("gpu")) {
    platform.gpu_engines = [](const std::vector<int>& /*gpus*/) {
      const auto engine = std::make_shared<FaultyEngine>(
          "gpu-jeljeli", ThisMachine().cpu_engines.back().engine.value());
      return std::vector<EngineOffer>{{"gpu-jeljeli", engine, 0}};
    };
  }
  RNSIGN_ASSIGN(const server::Config config, read());
  return server::Serve(config, read, std::move(platform));
}

}  // namespace
}  // namespace rnsign::testing

int main(int argc, char** argv) {
  rnsign::HardenProcess();
  if (argc != 5) return 2;
  const absl::Status status = rnsign::testing::Run(argv[2], argv[4]);
  if (!status.ok()) rnsign::Log(rnsign::Severity::kError, status.message());
  return status.ok() ? 0 : 1;
}
