// What is done before an engine is offered work, and after it has failed.
#include <absl/strings/str_split.h>
#include <catch2/generators/catch_generators.hpp>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "signer/engines/provisioner.h"
#include "tests/support/fake_machine.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

size_t Occurrences(const std::string& text, std::string_view part) {
  return std::vector<std::string_view>(absl::StrSplit(text, part)).size() - 1;
}

// Notes the threads that serve calls, and those that build the key's tables.
struct WatchedMachine : FakeMachine {
  struct Threads final : Observer {
    void OnStart(bool /*urgent*/, Seconds /*waited*/) override { Note(serving); }
    void Note(std::set<pid_t>& seen) {
      const std::scoped_lock lock(mutex);
      seen.insert(static_cast<pid_t>(syscall(SYS_gettid)));
    }

    std::mutex mutex;
    std::set<pid_t> serving, building;
  };

  WatchedMachine() {
    for (const auto& engine : {first, second, third, gpu_quick, gpu_other}) {
      engine->on_prepare = [this, seen = threads](const PrivateKey& built) {
        if (built.public_key() == key.public_key()) seen->Note(seen->building);
      };
    }
  }

  void CheckThatNoCallBuiltTables() {
    signer.reset();
    REQUIRE_FALSE(threads->serving.empty());
    REQUIRE_FALSE(threads->building.empty());
    for (const pid_t thread : threads->serving) CHECK_FALSE(threads->building.contains(thread));
  }

  std::shared_ptr<Threads> threads = std::make_shared<Threads>();
};

TEST_CASE_METHOD(FakeMachine, "Sizes that are loaded together under traffic get their true costs",
                 "[signer]") {
  // A launch lasts long enough for others to overlap it, and their time would be added to its own.
  gpu_quick->on_sign = [] { std::this_thread::sleep_for(2ms); };
  gpu_quick->capacity.wave = 2;
  REQUIRE_OK(TryToStart({.engine = "gpu-quick"}));
  std::atomic<size_t> failures = 0;
  std::vector<std::jthread> callers;
  for (const Priority priority : {Priority::kBulk, Priority::kBulk, Priority::kLatency}) {
    callers.emplace_back([&, priority](const std::stop_token& stop) {
      while (!stop.stop_requested())
        failures += !Call(*signer, {.key = "k", .priority = priority}, 4).result.get().ok();
    });
  }
  REQUIRE(Eventually([&] { return SignaturesOf("gpu-quick") > 0; }));
  REQUIRE_OK(signer->SetKeys(
      {{"k", 1, key}, {"b", 1, TestKey(KeySize::k2048)}, {"c", 1, TestKey(KeySize::k3072)}}));
  callers.clear();
  CHECK(failures == 0);
  for (const char* size : {"RSA-1024", "RSA-2048", "RSA-3072"})
    CHECK(Mentions(log.text(), absl::StrCat(size, ": 1.00 ms alone, 2000 a second")));
}

TEST_CASE_METHOD(FakeMachine, "The engines of one GPU are timed apart from each other's launches",
                 "[signer]") {
  REQUIRE_OK(TryToStart({}));
  Held held(*gpu_quick);
  const Call running(*signer, {.key = "k"}, 8);
  REQUIRE(gpu_quick->Batches(1).size() == 1);
  const size_t before = gpu_other->Batches().size();
  auto reload = std::async(std::launch::async,
                           [&] { return signer->AddKey("new", 1, TestKey(KeySize::k2048)); });
  // Meanwhile urgent calls are served.
  REQUIRE(gpu_quick->Batches(2).size() == 2);
  Sign(1, Priority::kLatency);
  CHECK(gpu_other->Batches().size() == before);
  held.Release();
  REQUIRE_OK(reload.get());
  CHECK(Mentions(log.text(), "gpu-other on GPU 0 is ready for RSA-2048: 2.00 ms alone"));
}

TEST_CASE_METHOD(FakeMachine, "A key is tested at load, and calls launch nothing else",
                 "[signer]") {
  REQUIRE_OK(TryToStart({}));
  const size_t on_gpu = gpu_quick->Batches().size(), on_cpu = first->Batches().size();
  Sign(8);
  Sign(1, Priority::kLatency);
  CHECK(gpu_quick->Batches().size() == on_gpu + 1);
  CHECK(first->Batches().size() == on_cpu + 1);
}

TEST_CASE_METHOD(FakeMachine, "Many keys are tested in few launches, and not on slow engines",
                 "[signer]") {
  REQUIRE_OK(TryToStart({}));
  const size_t on_gpu = gpu_quick->Batches().size(), on_slowest = third->Batches().size();
  std::vector<NamedKey> keys;
  for (uint32_t version = 1; version <= 24; ++version) keys.push_back({"many", version, key});
  REQUIRE_OK(signer->SetKeys(keys));
  const std::vector<size_t> launches = gpu_quick->Batches();
  CHECK(std::vector(launches.begin() + static_cast<ptrdiff_t>(on_gpu), launches.end()) ==
        std::vector<size_t>{8, 8, 8});
  CHECK(third->Batches().size() == on_slowest);
}

TEST_CASE_METHOD(WatchedMachine, "After faults, calls wait for tables that are built elsewhere",
                 "[signer]") {
  REQUIRE_OK(TryToStart(
      {.gpus = std::vector<int>(), .measure_at_load = GENERATE(true, false), .observer = threads}));
  first->skips_check = second->skips_check = true;
  Sign(3);
  CHECK(SignaturesOf("third") == 3);
  CheckThatNoCallBuiltTables();
}

TEST_CASE_METHOD(WatchedMachine, "A GPU that joins later gets its tables in the background",
                 "[signer]") {
  REQUIRE_OK(TryToStart({.measure_at_load = false, .observer = threads}));
  CHECK(Eventually(
      [&] { return Sign(64), SignaturesOf("gpu-quick") + SignaturesOf("gpu-other") > 0; }));
  CheckThatNoCallBuiltTables();
}

TEST_CASE_METHOD(WatchedMachine, "A GPU that returns gets the keys that were loaded meanwhile",
                 "[signer]") {
  REQUIRE_OK(TryToStart({.observer = threads}, /*first_retest=*/2ms));
  gpu_quick->is_lost = gpu_other->is_lost = true;
  Sign(8);
  REQUIRE(SignaturesOf("gpu-quick") == 0);
  REQUIRE_OK(signer->AddKey("later", 1, key));
  gpu_quick->is_lost = false;
  CHECK(
      Eventually([&] { return Sign(8, Priority::kBulk, "later"), SignaturesOf("gpu-quick") > 0; }));
  CheckThatNoCallBuiltTables();
}

TEST_CASE_METHOD(FakeMachine, "A GPU with no room for new keys goes on serving the others",
                 "[signer]") {
  REQUIRE_OK(TryToStart({}));
  gpu_quick->most_keys = gpu_other->most_keys = 1;
  REQUIRE_OK(signer->SetKeys({{"k", 1, key}, {"new", 1, key}, {"newer", 1, key}}));
  CHECK(Mentions(log.text(), "gpu-quick on GPU 0 cannot take key 'new' version 1: out of memory"));
  CHECK_FALSE(Mentions(log.text(), "for all keys"));
  Sign(8);
  Sign(8, Priority::kBulk, "new");
  CHECK(SignaturesOf("gpu-quick") == 8);
}

TEST_CASE_METHOD(FakeMachine, "Keys that are removed while a GPU gets their tables are dropped",
                 "[signer]") {
  std::atomic<size_t> built = 0;
  std::atomic<bool> may_build = true;
  gpu_quick->on_prepare = [&](const PrivateKey& each) {
    if (each.public_key() != key.public_key()) return;
    ++built;
    may_build.wait(false);
  };
  REQUIRE_OK(TryToStart({}, /*first_retest=*/2ms));
  gpu_quick->is_lost = gpu_other->is_lost = true;
  Sign(8);
  std::vector<NamedKey> keys = {{"k", 1, key}};
  for (uint32_t version = 1; version <= 100; ++version) keys.push_back({"many", version, key});
  REQUIRE_OK(signer->SetKeys(keys));
  std::vector<std::weak_ptr<SigningKey>> loaded;
  for (uint32_t version = 1; version <= 100; ++version)
    loaded.push_back(signer->keys()->Get("many", version));

  built = 0;
  may_build = false;
  gpu_quick->is_lost = false;
  REQUIRE(Eventually([&] { return built > 0; }));
  REQUIRE_OK(signer->SetKeys({{"k", 1, key}}));
  CHECK(Eventually([&] {
    const size_t dropped = std::ranges::count_if(loaded, &std::weak_ptr<SigningKey>::expired);
    return dropped + Provisioner::kKeysPerTest >= loaded.size();
  }));
  may_build = true;
  may_build.notify_all();
  signer.reset();
}

TEST_CASE_METHOD(FakeMachine, "A named engine whose GPU needs a restart cannot sign", "[signer]") {
  REQUIRE_OK(TryToStart({.engine = "gpu-quick"}));
  gpu_quick->needs_restart = true;
  CHECK_FALSE(signer->CanSign());
}

TEST_CASE_METHOD(FakeMachine, "A closed signer says that it is closed", "[signer]") {
  REQUIRE_OK(TryToStart({}));
  REQUIRE(signer->Close());
  CHECK_FALSE(signer->CanSign());
  CHECK(Mentions(Call(*signer, {.key = "k"}, 1).result.get().status(), "the signer is closed"));
}

TEST_CASE_METHOD(FakeMachine, "A key that fails its test on a named engine is refused",
                 "[signer]") {
  REQUIRE_OK(TryToStart({.engine = "first"}));
  first->skips_check = true;
  CHECK(Mentions(signer->AddKey("new", 1, key),
                 "first cannot take key 'new' version 1: it failed to sign and verify"));
  CHECK(FailedChecks(*signer) == 1);
}

TEST_CASE_METHOD(FakeMachine, "A GPU that needs a restart says so once, and is not tested again",
                 "[signer]") {
  const bool at_a_retest = GENERATE(false, true);
  REQUIRE_OK(TryToStart({}, /*first_retest=*/1ms));
  CHECK_FALSE(signer->NeedsRestart());
  if (at_a_retest) {
    gpu_quick->is_lost = gpu_other->is_lost = true;
    Sign(8);
  }
  gpu_quick->needs_restart = gpu_other->needs_restart = true;
  Sign(8);
  const std::string line = "GPU 0 cannot be used again until this process is restarted";
  REQUIRE(Eventually([&] { return Mentions(log.text(), line); }));
  const auto launches = [&] { return gpu_quick->Batches().size() + gpu_other->Batches().size(); };
  const size_t before = launches();

  // Retests run in the order in which they fall due, so any of the GPU's would come before these.
  first->is_lost = true;
  const size_t on_cpu = first->Batches().size();
  Sign(1);
  REQUIRE(first->Batches(on_cpu + 5).size() >= on_cpu + 5);
  REQUIRE_OK(signer->AddKey("later", 1, key));
  CHECK(launches() == before);
  CHECK(Occurrences(log.text(), line) == 1);
  CHECK(signer->NeedsRestart());
  CHECK(signer->CanSign());
  CHECK_FALSE(ReportOf(*signer, "gpu-other").available);
  CHECK(Mentions(ReportOf(*signer, "gpu-other").reason, "needs a restart"));
}

TEST_CASE_METHOD(FakeMachine, "An observer that knows only whole labels is still called",
                 "[signer]") {
  struct Labels final : Observer {
    void OnStart(bool /*urgent*/, Seconds /*waited*/) override {}
    void OnTurn(const std::string& engine, size_t rows) override {
      absl::StrAppend(&heard, "turn ", engine, " ", rows);
    }
    void OnSigned(const std::string& engine, const std::string& name, size_t count) override {
      absl::StrAppend(&heard, "signed ", engine, " ", name, " ", count, "; ");
    }

    std::string heard;
  };
  const auto labels = std::make_shared<Labels>();
  REQUIRE_OK(TryToStart({"gpu-quick", "", "", 1, 100, std::nullopt, true, labels}));
  Sign(3);
  CHECK(labels->heard == "signed gpu-quick on GPU 0 k 3; turn gpu-quick on GPU 0 3");
}

}  // namespace
}  // namespace rnsign::testing
