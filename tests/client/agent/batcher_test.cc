#include "client/agent/batcher.h"

#include "client/merger.h"
#include "tests/support/holding_client.h"

namespace rnsign::testing {
namespace {

// The test's thread is the loop's. A call is known by the order in which it was made.
struct BatcherRig {
  static Bytes Digest(size_t call) { return DigestOf(Algorithm::kRs256, std::to_string(call)); }

  void Call(size_t count, const SignOptions& options = {}) {
    for (; count > 0; --count) {
      const size_t call = tickets.size();
      const auto done = [this, call](const absl::StatusOr<ByteView>& signature) {
        REQUIRE(outcomes.emplace(call, signature.status()).second);
        if (signature.ok()) REQUIRE(std::ranges::equal(*signature, Digest(call)));
      };
      tickets.push_back(batcher.Sign(options, AsText(Digest(call)), done));
    }
  }
  void Run() {
    loop->restart();
    loop->poll();
  }
  void RunUntil(const std::function<bool()>& is_done) {
    for (loop->restart(); !is_done();) REQUIRE(loop->run_one() == 1);
  }
  // Leaves no room for another batch.
  void FillWindow() {
    for (size_t i = 0; i < Merger::kWindow; ++i) {
      Call(1);
      Run();
    }
  }
  void Answer(size_t request, absl::StatusOr<SignedBatch> reply) {
    client.At(request).Answer(std::move(reply));
    Run();
  }

  agent::EventLoop loop = std::make_shared<agent::asio::io_context>();
  HoldingClient client{std::chrono::hours(1)};
  size_t delays = 0;
  agent::Batcher batcher{loop, client, [this](const auto&, const auto&) { ++delays; }};
  std::map<size_t, absl::Status> outcomes;
  std::vector<agent::Batcher::Ticket> tickets;
};

TEST_CASE("The agent sends calls that arrive together in one batch, and each gets its own result") {
  BatcherRig rig;
  rig.Call(5);
  rig.Run();
  REQUIRE(rig.client.count() == 1);
  SignedBatch reply = rig.client.At(0).Echo();
  reply.errors.push_back({3, absl::InternalError("one item")});
  rig.Answer(0, reply);
  REQUIRE(rig.outcomes.size() == 5);
  for (const auto& [call, status] : rig.outcomes) CHECK(status.ok() == (call != 3));
  rig.tickets.clear();
  CHECK_FALSE(rig.client.At(0).is_cancelled);
}

TEST_CASE("The agent never merges calls that differ in key, version or algorithm") {
  BatcherRig rig;
  const std::vector<SignOptions> routes = {
      {}, {.key = "other"}, {.key_version = 2}, {.algorithm = Algorithm::kPs256}};
  for (const SignOptions& options : routes) rig.Call(2, options);
  rig.Run();
  REQUIRE(rig.client.count() == routes.size());
  for (size_t i = 0; i < routes.size(); ++i) CHECK(rig.client.At(i).items() == 2);
}

TEST_CASE(
    "Calls share one of the agent's batches whatever their fingerprints, and each is checked") {
  BatcherRig rig;
  rig.Call(1, {.key_fingerprint = "other"});
  rig.Call(1, {.key_fingerprint = "real"});
  rig.Run();
  rig.Answer(0, rig.client.At(0).Echo());
  CHECK(absl::IsFailedPrecondition(rig.outcomes.at(0)));
  CHECK(rig.outcomes.at(1).ok());
}

TEST_CASE("Calls gather in the agent behind batches in flight, but not for ever") {
  BatcherRig rig;
  rig.FillWindow();
  rig.Call(7);
  SECTION("until one is answered") { rig.Answer(0, rig.client.At(0).Echo()); }
  SECTION("until one is given up") { rig.tickets[0] = nullptr; }
  SECTION("until they have been held too long") {
    rig.loop->restart();
    rig.loop->run();
  }
  rig.Run();
  REQUIRE(rig.client.count() == Merger::kWindow + 1);
  CHECK(rig.client.At(Merger::kWindow).items() == 7);
}

TEST_CASE("A full batch leaves the agent at once") {
  BatcherRig rig;
  rig.FillWindow();
  rig.Call(Merger::kMostBulkItems + 1);
  rig.Call(Merger::kMostUrgentItems + 1, {.priority = Priority::kLatency});
  rig.Run();
  REQUIRE(rig.client.count() >= Merger::kWindow + 2);
  CHECK(rig.client.At(Merger::kWindow).items() == Merger::kMostBulkItems);
  CHECK(rig.client.At(Merger::kWindow + 1).items() == Merger::kMostUrgentItems);
}

TEST_CASE("The agent sends no call that was given up, and cancels a batch that nobody waits for") {
  BatcherRig rig;
  rig.Call(3);
  rig.tickets[1] = nullptr;
  rig.Run();
  CHECK(rig.client.At(0).items() == 2);
  rig.tickets[0] = nullptr;
  CHECK_FALSE(rig.client.At(0).is_cancelled);
  SECTION("The last call is answered") {
    rig.Answer(0, rig.client.At(0).Echo());
    CHECK(rig.outcomes == std::map<size_t, absl::Status>{{2, absl::OkStatus()}});
  }
  SECTION("The last call is given up too") {
    rig.tickets[2] = nullptr;
    CHECK(rig.client.At(0).is_cancelled);
    rig.Answer(0, absl::CancelledError());
    CHECK(rig.outcomes.empty());
  }
}

TEST_CASE("Calls that a quota puts off keep their place in the agent's line") {
  BatcherRig rig;
  rig.Call(4);
  rig.Run();
  rig.client.At(0).Answer(
      WithRetryHint(absl::ResourceExhaustedError("quota"), std::chrono::milliseconds(5)));
  const Time refused = Clock().Now();
  rig.Run();
  rig.Call(1, {.key = "other"});
  rig.Call(3);
  rig.RunUntil([&] { return rig.client.count() > 1; });
  CHECK(Clock().Now() - refused >= std::chrono::milliseconds(5));
  CHECK(rig.delays == 1);
  CHECK(rig.outcomes.empty());
  rig.Answer(1, rig.client.At(1).Echo());
  CHECK(rig.outcomes == std::map<size_t, absl::Status>{{0, {}}, {1, {}}});
  CHECK(rig.client.At(2).options.key.empty());
  rig.client.AnswerAll();
  rig.RunUntil([&] { return rig.outcomes.size() == 8; });
}

TEST_CASE("A call waits in the agent's line for no longer than retry_for") {
  BatcherRig rig{.client = HoldingClient(std::chrono::hours(1), std::chrono::milliseconds(20))};
  rig.Call(2);
  rig.Run();
  rig.Answer(0, WithRetryHint(absl::ResourceExhaustedError("quota"), std::chrono::hours(1)));
  rig.Call(1, {.key = "other"});
  rig.RunUntil([&] { return rig.outcomes.size() >= 2; });
  CHECK(absl::IsResourceExhausted(rig.outcomes.at(0)));
  CHECK(absl::IsResourceExhausted(rig.outcomes.at(1)));
}

TEST_CASE("The agent does not wait out a refusal that gives no time to try again") {
  BatcherRig rig;
  rig.Call(2);
  rig.Run();
  rig.Answer(0, absl::PermissionDeniedError("grant"));
  CHECK(absl::IsPermissionDenied(rig.outcomes.at(0)));
  CHECK(absl::IsPermissionDenied(rig.outcomes.at(1)));
  CHECK(rig.client.count() == 1);
}

}  // namespace
}  // namespace rnsign::testing
