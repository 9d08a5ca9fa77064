// A signer on three CPU engines and a GPU with two, all in made-up time.
#pragma once

#include "core/test_keys.h"
#include "signer/key_ring.h"
#include "tests/support/fakes.h"

namespace rnsign::testing {

struct FakeMachine {
  // The test key stands in for the engines' own tests, so this is another.
  FakeMachine() : key(DataKey("rsa1024.pem")) {}

  std::shared_ptr<FakeEngine> NewEngine(double wave_ms, size_t wave = 1) const {
    auto engine = std::make_shared<FakeEngine>();
    engine->clock = clock;
    engine->wave_time = Seconds(wave_ms / 1000);
    engine->capacity.wave = wave;
    return engine;
  }

  absl::Status TryToStart(SignerOptions options, Seconds first_retest = std::chrono::hours(1)) {
    const auto gpu_engines = [this](const std::vector<int>& /*gpus*/) {
      ++gpu_starts;
      Eventually([&] { return gpu_may_start.load(); });
      return gpu_offers;
    };
    options.threads = 1;
    RNSIGN_ASSIGN(signer, Signer::Create(options, {.cpu_engines = cpu_offers,
                                                   .gpu_engines = gpu_engines,
                                                   .clock = clock,
                                                   .first_retest = first_retest}));
    return signer->AddKey("k", 1, key);
  }

  void Sign(size_t count, Priority priority = Priority::kBulk, const char* name = "k") const {
    Call(*signer, {.key = name, .priority = priority}, count).RequireSignedBy(key.public_key());
  }

  uint64_t SignaturesOf(std::string_view engine) const {
    const std::vector<EngineReport> reports = signer->Engines();
    const auto report = std::ranges::find(reports, engine, &EngineReport::name);
    return report == reports.end() ? 0 : report->signatures;
  }

  const CapturedLog log;
  const PrivateKey key;
  std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
  std::shared_ptr<FakeEngine> first = NewEngine(10), second = NewEngine(20), third = NewEngine(30);
  std::shared_ptr<FakeEngine> gpu_quick = NewEngine(1, 8), gpu_other = NewEngine(2, 8);
  std::vector<EngineOffer> cpu_offers = {{"first", first}, {"second", second}, {"third", third}};
  std::vector<EngineOffer> gpu_offers = {{"gpu-quick", gpu_quick, 0}, {"gpu-other", gpu_other, 0}};
  std::atomic<int> gpu_starts = 0;
  std::atomic<bool> gpu_may_start = true;
  std::unique_ptr<Signer> signer;
};

}  // namespace rnsign::testing
