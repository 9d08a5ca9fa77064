#include "tests/support/every_engine.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/interfaces/catch_interfaces_test_invoker.hpp>

#include <algorithm>
#include <deque>

#include "cpu/lane_engine.h"
#include "signer/platform.h"
#include "tests/support/helpers.h"
#include "tests/support/ifma_twin.h"

#ifdef RNSIGN_WITH_CUDA
#include "tests/support/host_device.h"
#endif

namespace rnsign::testing {
namespace {

absl::StatusOr<std::shared_ptr<Engine>> Create(const std::string& name, bool emulated) {
  if (emulated && name.starts_with("cpu"))
    return cpu::NewLaneEngine(name == "cpu-ifma" ? &kIfmaLanesTwin : &kIfmaSingleTwin);
#ifdef RNSIGN_WITH_CUDA
  if (emulated) return NewHostEngine(name);
#endif
  const std::vector<EngineOffer> offers =
      name.starts_with("gpu") ? AllEngines() : ThisMachine().cpu_engines;
  return std::ranges::find(offers, name, &EngineOffer::name)->engine;
}

#ifdef RNSIGN_UNDER_QEMU
constexpr bool kUnderQemu = true;
#else
constexpr bool kUnderQemu = false;
#endif

class Invoker final : public Catch::ITestInvoker {
 public:
  Invoker(std::string name, bool emulated, void (*test)(const Subject&))
      : name_(std::move(name)), emulated_(emulated), test_(test) {}

  void invoke() const override {
    const auto engine = Create(name_, emulated_);
    if (!engine.ok()) SKIP(name_ << " cannot run here: " << engine.status().message());
    test_({name_, *engine, emulated_ || kSanitized || kUnderQemu});
  }

 private:
  std::string name_;
  bool emulated_;
  void (*test_)(const Subject&);
};

}  // namespace

OnEveryEngine::OnEveryEngine(const char* title, void (*test)(const Subject&)) noexcept {
  static std::deque<std::string> titles;
  const auto add = [&](const std::string& name, const char* place, const char* tags,
                       bool emulated) {
    const Catch::AutoReg registered(Catch::Detail::make_unique<Invoker>(name, emulated, test),
                                    CATCH_INTERNAL_LINEINFO, {},
                                    {titles.emplace_back(name + place + " " + title), tags});
  };
  for (const std::string& name : EngineNames()) {
    if (name.starts_with("gpu")) {
      add(name, " on the host", "[conformance]", /*emulated=*/true);
      add(name, " on the device", "[conformance][device]", /*emulated=*/false);
    } else {
      add(name, "", "[conformance]", /*emulated=*/false);
      if (name.starts_with("cpu-ifma"))
        add(name, " on its twin", "[conformance]", /*emulated=*/true);
    }
  }
}

}  // namespace rnsign::testing
