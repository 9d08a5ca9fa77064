#include "client/merger.h"

#include <catch2/generators/catch_generators.hpp>

#include <atomic>
#include <future>

#include "core/hash.h"
#include "tests/support/holding_client.h"
#include "tests/support/threads.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

// Each call has a thread, and is known by the order in which it was started.
struct MergerRig {
  explicit MergerRig(std::chrono::milliseconds timeout = 10h, std::chrono::milliseconds hold = 1h)
      : client(timeout), merger(client, hold) {}
  ~MergerRig() { client.AnswerAll(); }

  static Bytes Digest(size_t number, Algorithm algorithm = Algorithm::kRs256) {
    return DigestOf(algorithm, std::to_string(number));
  }

  // Returns when the call has gathered, or has sent a request.
  void Start(const SignOptions& options = {}) {
    const size_t gathered = merger.gathered(), sent = client.count();
    calls.push_back(std::async(std::launch::async,
                               [this, options, digest = Digest(calls.size(), options.algorithm)] {
                                 return merger.Sign(options, digest);
                               }));
    while (merger.gathered() <= gathered && client.count() == sent) std::this_thread::yield();
  }
  void StartMany(size_t count, const SignOptions& options = {}) {
    for (size_t i = 0; i < count; ++i) Start(options);
  }

  absl::Status Status(size_t call) { return calls.at(call).get().status(); }
  bool IsSigned(size_t call) {
    return std::ranges::equal(AsBytes(Must(calls.at(call).get())), Digest(call));
  }

  // Fills the window, gathers calls 2 to 4 behind it, and gives the request that they share.
  HoldingClient::Request& ThreeTogether(const SignOptions& last = {}) {
    StartMany(4);
    Start(last);
    REQUIRE(client.count() == 2);
    client.At(0).Answer(client.At(0).Echo());
    REQUIRE(client.At(2).items() == 3);
    return client.At(2);
  }

  HoldingClient client;
  Merger merger;
  std::vector<std::shared_future<absl::StatusOr<std::string>>> calls;
};

TEST_CASE("Calls gather only behind others, and each gets its own result", "[client][merger]") {
  MergerRig rig;
  HoldingClient::Request& request = rig.ThreeTogether();
  SignedBatch reply = request.Echo();
  reply.errors.push_back({1, absl::InvalidArgumentError("bad item")});
  request.Answer(reply);
  CHECK(rig.IsSigned(0));
  CHECK(rig.IsSigned(2));
  CHECK(rig.Status(3) == reply.errors[0].status);
  CHECK(rig.IsSigned(4));
  CHECK(rig.client.count() == 3);
}

TEST_CASE("A call never waits for, or travels with, calls of another kind", "[client][merger]") {
  MergerRig rig;
  rig.StartMany(3);
  for (const SignOptions& other : {SignOptions{.key = "other"},
                                   {.key_version = 2},
                                   {.algorithm = Algorithm::kPs384},
                                   {.priority = Priority::kLatency}}) {
    const size_t sent = rig.client.count();
    rig.Start(other);
    REQUIRE(rig.merger.gathered() == 1);
    const SignOptions& seen = rig.client.At(sent).options;
    CHECK(std::tie(seen.key, seen.key_version, seen.algorithm, seen.priority) ==
          std::tie(other.key, other.key_version, other.algorithm, other.priority));
  }
}

TEST_CASE("A full batch leaves at once, and an urgent one stays small", "[client][merger]") {
  MergerRig rig;
  rig.StartMany(Merger::kWindow + kSmallBatchItems + 1, {.priority = Priority::kLatency});
  CHECK(rig.client.At(Merger::kWindow).items() == kSmallBatchItems);
  CHECK(rig.merger.gathered() == 1);
  rig.client.AnswerAll();
  for (size_t call = 0; call < rig.calls.size(); ++call) CHECK(rig.IsSigned(call));
}

TEST_CASE("A fingerprint fails only the call that gave it", "[client][merger]") {
  MergerRig rig;
  CHECK(rig.ThreeTogether({.key_fingerprint = "another"}).options.key_fingerprint.empty());
  rig.client.AnswerAll();
  CHECK(rig.IsSigned(2));
  CHECK(rig.IsSigned(3));
  CHECK(absl::IsFailedPrecondition(rig.Status(4)));
}

TEST_CASE("The calls of a refused batch each get an answer of their own", "[client][merger]") {
  const absl::Status refusal = GENERATE(WithRetryHint(absl::ResourceExhaustedError("quota"), 1s),
                                        WithRetryHint(absl::UnavailableError("full"), 1s),
                                        absl::InvalidArgumentError("too many items"));
  MergerRig rig;
  rig.ThreeTogether().Answer(refusal);
  for (size_t number = 3; number < 6; ++number) {
    HoldingClient::Request& request = rig.client.At(number);
    REQUIRE(request.items() == 1);
    request.digests == MergerRig::Digest(3) ? request.Answer(refusal)
                                            : request.Answer(request.Echo());
  }
  CHECK(rig.IsSigned(2));
  CHECK(rig.Status(3) == refusal);
  CHECK(rig.IsSigned(4));

  rig.client.At(1).Answer(refusal);
  CHECK(rig.Status(1) == refusal);
  CHECK(rig.client.count() == 6);
}

TEST_CASE("A lost server is left to each call's own retries", "[client][merger]") {
  MergerRig rig;
  rig.ThreeTogether().Answer(absl::UnavailableError("lost"));
  for (size_t call = 2; call < 5; ++call) CHECK(absl::IsUnavailable(rig.Status(call)));
  CHECK(rig.client.count() == 3);
}

TEST_CASE("Requests that are stuck do not keep a call from its chance", "[client][merger]") {
  MergerRig rig(10h, 5ms);
  rig.StartMany(3);
  rig.client.At(2).Answer(rig.client.At(2).Echo());
  CHECK(rig.IsSigned(2));
}

TEST_CASE("Calls time out by themselves, and the last cancels the request", "[client][merger]") {
  MergerRig rig(200ms);
  rig.StartMany(6);
  for (size_t call = 0; call < 6; ++call) CHECK(absl::IsDeadlineExceeded(rig.Status(call)));
  size_t items = 0;
  for (size_t number = 0; number < rig.client.count(); ++number) {
    CHECK(rig.client.At(number).is_cancelled);
    items += rig.client.At(number).items();
  }
  CHECK(items == 6);
}

TEST_CASE("Many threads under several keys never get each other's results", "[client][merger]") {
  MergerRig rig(10h, GENERATE(0ms, 3'600'000ms));
  rig.client.AnswerAll();
  std::atomic<size_t> wrong = 0;
  std::vector<std::function<void()>> jobs;
  jobs.reserve(80);
  for (size_t thread = 0; thread < 80; ++thread) {
    jobs.emplace_back([&, thread] {
      const SignOptions options{.key = std::to_string(thread % 2), .priority = Priority::kLatency};
      for (size_t i = 0; i < 50; ++i) {
        const Bytes digest = MergerRig::Digest(50 * thread + i);
        wrong += rig.merger.Sign(options, digest).value_or("") != AsText(digest);
      }
    });
  }
  RunTogether(jobs);
  CHECK(wrong == 0);
  CHECK(rig.merger.gathered() == 0);
}

}  // namespace
}  // namespace rnsign::testing
