#include "server/policy/metrics.h"

#include <map>

#include "tests/support/fake_machine.h"
#include "tests/support/gate_rig.h"

namespace rnsign::testing {
namespace {

using ItemCounts = std::map<std::string, double>;

ItemCounts ItemsByOutcome(const server::Metrics& metrics, const Signer& signer) {
  ItemCounts counts;
  for (const prometheus::MetricFamily& family : metrics.Collect(signer, {})) {
    if (family.name != "rnsign_signatures_total") continue;
    for (const prometheus::ClientMetric& series : family.metric) {
      for (const auto& [name, value] : series.label) {
        if (name == "outcome") counts[value] += series.counter.value;
      }
    }
  }
  return counts;
}

TEST_CASE_METHOD(GateRig, "An item that is signed and then not released is counted once",
                 "[server]") {
  const server::SigningRequest request{
      .method = "SignBatch", .options = {"k"}, .items = std::vector<ByteView>(10, AsBytes("m"))};
  Held held(*engine);
  const Signer::Ticket ticket = gate.Submit({"here"}, request, kNever, [](const auto&) {});
  engine->Batches(1);
  gate.Cancel(ticket);
  held.Release();
  REQUIRE(Eventually([&] { return ticket.expired(); }));
  REQUIRE(ReportOf(*signer, "cpu").signatures > 0);
  CHECK(ItemsByOutcome(*metrics, *signer) == ItemCounts{{"cancelled", 10}});

  const auto answered = std::make_shared<std::promise<void>>();
  auto answer = answered->get_future();
  gate.Submit({"here"}, request, kNever, [answered](const auto&) { answered->set_value(); });
  answer.wait();
  CHECK(ItemsByOutcome(*metrics, *signer) == ItemCounts{{"cancelled", 10}, {"ok", 10}});
}

TEST_CASE_METHOD(FakeMachine, "A signature that is redone counts for the engine that redid it",
                 "[server]") {
  REQUIRE_OK(TryToStart({.gpus = std::vector<int>()}));
  Held held(*first);
  const Call call(*signer, {.key = "k"}, 5);
  first->Batches(1);
  first->Step();
  first->Batches(2);
  first->skips_check = true;
  held.Release();
  ItemCounts by_engine;
  const SignedBatch batch = Must(call.result.get());
  for (const EngineCount& each : batch.signed_by)
    by_engine[each.engine] = static_cast<double>(each.count);
  CHECK(by_engine == ItemCounts{{"first", 1}, {"second", 4}});
}

}  // namespace
}  // namespace rnsign::testing
