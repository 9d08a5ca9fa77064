#include "client/retry.h"

#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

// Makes no calls, and gives the diagnosis that it is told to.
class DiagnosedClient final : public Client {
 public:
  DiagnosedClient() : Client({.timeout = 20s, .retry_for = 30s}) {}

  absl::StatusOr<PublicKeyInfo> GetPublicKey(const std::string& /*key*/,
                                             uint32_t /*version*/) override {
    return diagnosis.failure;
  }
  absl::StatusOr<std::vector<KeyInfo>> ListKeys() override { return diagnosis.failure; }
  absl::StatusOr<SignedBatch> BlindSign(
      const SignOptions& /*options*/, std::span<const std::string> /*blinded_messages*/) override {
    return diagnosis.failure;
  }
  Canceller SubmitDigests(const SignOptions& /*options*/, ByteView /*digests*/,
                          Callback done) override {
    done(diagnosis.failure);
    return [] {};
  }

  Diagnosis diagnosis{absl::UnavailableError("the cause")};

 private:
  std::chrono::milliseconds TimeToRecover() const override { return 2s; }
  Diagnosis Diagnose(const absl::Status& /*failure*/) override { return diagnosis; }
};

constexpr std::chrono::seconds kWithoutEnd = 1h;

// Of a call of each kind that always fails in one way, how long it is tried.
std::vector<std::chrono::seconds> TimesTried(Client& client, const absl::Status& failure) {
  std::vector<std::chrono::seconds> times;
  for (const CallKind kind :
       {CallKind::kQuery, CallKind::kSignature, CallKind::kFirstBatch, CallKind::kLaterBatch}) {
    Retry retry(client, kind);
    auto passed = 0ms;
    while (passed < kWithoutEnd) {
      const auto pause = retry.PauseAfter(failure, Retry::TimePoint(passed));
      if (!pause.ok()) break;
      passed += *pause;
    }
    times.push_back(std::chrono::floor<std::chrono::seconds>(passed));
  }
  return times;
}

TEST_CASE("Each kind of call waits as long as it should for each failure", "[client]") {
  DiagnosedClient client;
  const absl::Status lost = absl::UnavailableError("lost");
  const absl::Status too_large = absl::ResourceExhaustedError("too large");
  CHECK(TimesTried(client, too_large) == std::vector{0s, 0s, 0s, 0s});
  CHECK(TimesTried(client, lost) == std::vector{20s, 30s, 30s, 30s});
  CHECK(TimesTried(client, WithRetryHint(lost, 100ms)) == std::vector{0s, 30s, 30s, 30s});
  CHECK(TimesTried(client, WithRetryHint(absl::ResourceExhaustedError("quota"), 60s)) ==
        std::vector{0s, 30s, kWithoutEnd, kWithoutEnd});
  client.diagnosis.is_wrong_address = true;
  CHECK(TimesTried(client, lost) == std::vector{2s, 30s, 30s, 30s});
  client.diagnosis.every_handshake_fails = true;
  CHECK(TimesTried(client, lost) == std::vector{2s, 2s, 2s, 30s});
}

TEST_CASE("A call that gives up on a lost server ends with the diagnosis", "[client]") {
  DiagnosedClient client;
  Retry retry(client, CallKind::kLaterBatch);
  const absl::Status lost = absl::UnavailableError("lost");
  REQUIRE_OK(retry.PauseAfter(lost, Retry::TimePoint(0s)).status());
  CHECK(retry.PauseAfter(lost, Retry::TimePoint(30s)).status() == client.diagnosis.failure);
}

}  // namespace
}  // namespace rnsign::testing
