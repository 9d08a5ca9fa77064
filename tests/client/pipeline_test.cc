#include "client/pipeline.h"

#include <absl/cleanup/cleanup.h>
#include <catch2/generators/catch_generators.hpp>

#include "core/keys/public_jwk.h"
#include "signer/signer.h"
#include "tests/support/programs.h"
#include "tests/support/threads.h"

namespace rnsign::testing {
namespace {

// Answers at once, with each digest as its own signature.
class EchoClient final : public Client {
 public:
  EchoClient() : Client({.retry_for = std::chrono::seconds(30)}) {}

  absl::StatusOr<PublicKeyInfo> GetPublicKey(const std::string& /*key*/,
                                             uint32_t /*version*/) override {
    return PublicKeyInfo{};
  }
  absl::StatusOr<std::vector<KeyInfo>> ListKeys() override { return std::vector<KeyInfo>(); }

  absl::StatusOr<SignedBatch> BlindSign(
      const SignOptions& /*options*/, std::span<const std::string> /*blinded_messages*/) override {
    return SignedBatch{};
  }

  Canceller SubmitDigests(const SignOptions& options, ByteView digests, Callback done) override {
    versions.push_back(options.key_version);
    largest = std::max(largest, digests.size() / 32);
    if (versions.size() == failing_call) {
      done(failure);
    } else {
      done(SignedBatch{.key_version = 7,
                       .signature_bytes = 32,
                       .signatures = {digests.begin(), digests.end()},
                       .key_fingerprint = fingerprint});
    }
    return [] {};
  }

  std::vector<uint32_t> versions;
  size_t largest = 0;
  size_t failing_call = 0;
  absl::Status failure;
  std::string fingerprint;
};

TEST_CASE("Items come back in order, under one version, around failures and retries", "[client]") {
  EchoClient client;
  client.failing_call = 3;
  client.failure = absl::UnavailableError("busy");
  const auto is_bad = [](size_t i) { return i % 1000 == 0 || (i > 64 && i < 300); };
  size_t delivered = 0;
  size_t wrong = 0;
  Pipeline pipeline(client, {}, [&](const absl::StatusOr<ByteView>& signature) {
    const size_t i = delivered++;
    const bool right =
        is_bad(i)
            ? !signature.ok()
            : std::ranges::equal(signature.value(), DigestOf(Algorithm::kRs256, std::to_string(i)));
    wrong += right ? 0 : 1;
    return absl::OkStatus();
  });
  absl::Status status;
  for (size_t i = 0; i < 50'000; ++i) {
    status.Update(is_bad(i) ? pipeline.AddDigest(AsBytes("short"))
                            : pipeline.AddMessage(AsBytes(std::to_string(i))));
  }
  status.Update(pipeline.Finish());
  REQUIRE_OK(status);
  CHECK(delivered == 50'000);
  CHECK(wrong == 0);
  CHECK(client.largest <= 4096);
  CHECK(std::cmp_equal(std::ranges::count(client.versions, 7), client.versions.size() - 1));
}

TEST_CASE("A failed batch ends the pipeline with no gap in its output", "[client]") {
  EchoClient client;
  client.failing_call = 2;
  client.failure = absl::InternalError("broken");
  size_t delivered = 0;
  Pipeline pipeline(client, {},
                    [&](const auto& /*signature*/) { return (++delivered, absl::OkStatus()); });
  for (int i = 0; i < 1000; ++i) pipeline.AddMessage({}).IgnoreError();
  CHECK(pipeline.Finish() == client.failure);
  CHECK(delivered == client.largest);
}

TEST_CASE("A batch under another key than the expected one ends the pipeline", "[client]") {
  struct EchoKey {
    bool Verifies(Algorithm /*algorithm*/, ByteView digest, ByteView signature) const {
      return std::ranges::equal(digest, signature) && --*batches_left >= 0;
    }
    int* batches_left;
  };
  EchoClient client;
  size_t delivered = 0;
  Pipeline pipeline(client, {},
                    [&](const auto& /*signature*/) { return (++delivered, absl::OkStatus()); });
  int right_batches = 1;
  pipeline.SpotCheckWith(EchoKey{&right_batches});
  for (const char* message : {"a", "b"}) REQUIRE_OK(pipeline.AddMessage(AsBytes(message)));
  REQUIRE_OK(pipeline.Flush());
  REQUIRE_OK(pipeline.AddMessage(AsBytes("c")));
  CHECK(Mentions(pipeline.Finish(), "does not match the public key"));
  CHECK(delivered == 2);
}

TEST_CASE("A pipeline holds to the first fingerprint that it is told", "[client]") {
  EchoClient client;
  size_t delivered = 0;
  Pipeline pipeline(client, {.key = "k"},
                    [&](const auto& /*signature*/) { return (++delivered, absl::OkStatus()); });
  absl::Status status;
  for (const char* fingerprint : {"", "first", "", "first", "second"}) {
    REQUIRE_OK(status);
    client.fingerprint = fingerprint;
    REQUIRE_OK(pipeline.AddMessage({}));
    status = pipeline.Finish();
  }
  CHECK(absl::IsFailedPrecondition(status));
  CHECK(Mentions(status, "key 'k' version 7 is now another key"));
  CHECK(delivered == 4);
}

TEST_CASE("A client that is given a fingerprint gives out no other key's signature", "[client]") {
  const TempFolder folder;
  WriteFile(folder / "k.pem", ReadFile(DataFile("keys/pkcs1.pem")));
  std::optional<Daemon> daemon;
  std::unique_ptr<Client> client;
  if (GENERATE(true, false)) {
    client = Must(Client::Connect(daemon.emplace(folder, "--keys .").address()));
  } else {
    const std::shared_ptr<Signer> signer = Must(Signer::Create({.measure_at_load = false}));
    REQUIRE_OK(signer->AddKey("k", 1, DataKey("pkcs1.pem")));
    client = Client::InProcess(signer);
  }
  SignOptions options{.key = "k",
                      .key_fingerprint = Must(client->GetPublicKey("k", 0)).key_fingerprint};
  CHECK(options.key_fingerprint == Thumbprint(DataKey("pkcs1.pem").public_key()));
  REQUIRE_OK(client->Sign(options, "m").status());
  options.key_fingerprint = "another";
  CHECK(absl::IsFailedPrecondition(client->Sign(options, "m").status()));
  CHECK(absl::IsFailedPrecondition(client->SignMany(options, {{"m"}}).status()));
}

TEST_CASE("The library signs more than a batch through a server with a small queue", "[client]") {
  const TempFolder folder;
  WriteFile(folder / "k.pem", ReadFile(DataFile("keys/rsa1024.pem")));
  const Daemon daemon(folder, "--keys . --allow-weak-keys --max-queue 200");
  const auto client = Must(Client::Connect(daemon.address()));
  std::vector<std::string> messages = {std::string(size_t{5} << 20, 'x')};
  while (messages.size() < 5000) messages.push_back(std::to_string(messages.size()));

  const auto signatures =
      Must(client->SignMany({.key = "k", .algorithm = Algorithm::kPs384}, messages));
  REQUIRE(signatures.size() == messages.size());
  const PublicKey key = DataKey("rsa1024.pem").public_key();
  for (size_t i = 0; i < messages.size(); ++i) {
    REQUIRE(key.Verifies(Algorithm::kPs384, DigestOf(Algorithm::kPs384, messages[i]),
                         AsBytes(signatures[i])));
  }
  CHECK(Must(client->Sign({.key = "k"}, "m")) ==
        AsText(OpenSslSignature(folder / "k.pem", Algorithm::kRs256, "m")));
  CHECK(absl::IsNotFound(client->Sign({.key = "other"}, "m").status()));
}

TEST_CASE("Threads that share a client each get their own signature from a server", "[client]") {
  const TempFolder folder;
  WriteFile(folder / "k.pem", ReadFile(DataFile("keys/rsa1024.pem")));
  // Most batches do not fit its queue.
  const Daemon daemon(folder, "--keys . --allow-weak-keys --max-queue 24");
  const bool merges = GENERATE(true, false);
  const auto client = Must(Client::Connect(daemon.address(), {.merge_calls = merges}));
  std::vector<absl::StatusOr<std::string>> signatures(64);
  std::vector<std::function<void()>> jobs;
  jobs.reserve(signatures.size());
  for (size_t i = 0; i < signatures.size(); ++i)
    jobs.emplace_back([&, i] { signatures[i] = client->Sign({.key = "k"}, std::to_string(i)); });
  RunTogether(jobs);
  const PublicKey key = DataKey("rsa1024.pem").public_key();
  for (size_t i = 0; i < signatures.size(); ++i) {
    REQUIRE(key.Verifies(Algorithm::kRs256, DigestOf(Algorithm::kRs256, std::to_string(i)),
                         AsBytes(Must(signatures[i]))));
  }
  if (!merges) CHECK(client->BatchesSent() >= signatures.size());
}

TEST_CASE("The library takes its server and TLS from the environment", "[client]") {
  const TempFolder folder;
  WriteFile(folder / "k.pem", ReadFile(DataFile("keys/pkcs1.pem")));
  const Daemon daemon(folder, "--keys .");
  const absl::Cleanup forget = [] {
    for (const char* name : {"RNSIGN_SERVER", "RNSIGN_TLS_CA"}) unsetenv(name);
  };
  CHECK(Mentions(Client::Connect().status(), "RNSIGN_SERVER"));
  setenv("RNSIGN_SERVER", daemon.address().c_str(), 1);
  CHECK(Must(Must(Client::Connect())->ListKeys()).at(0).version_details.at(0).state ==
        VersionState::kActive);
  setenv("RNSIGN_TLS_CA", DataFile("ca/root.crt").c_str(), 1);
  CHECK(Must(Client::Connect(daemon.address()))->options().tls ==
        TlsFiles{.authority = DataFile("ca/root.crt")});
  CHECK(Must(Client::Connect("", {.tls = TlsFiles()}))->options().tls == TlsFiles());
  CHECK(Must(Client::Connect("", {.tls_from_environment = false}))->ListKeys().ok());
}

TEST_CASE("The library makes blind signatures through a server", "[client]") {
  const TempFolder folder;
  WriteFile(folder / "k.pem", ReadFile(DataFile("keys/pkcs1.pem")));
  WriteFile(folder / ".toml", "keys.k.purpose = 'blind'");
  const Daemon daemon(folder, "--keys . --config .toml");
  const std::vector<std::string> inputs = {"short", std::string(256, '1')};
  const auto client = Must(Client::Connect(daemon.address()));
  CHECK(absl::IsFailedPrecondition(
      client->BlindSign({.key = "k", .key_fingerprint = "another"}, inputs).status()));
  const SignedBatch batch = Must(client->BlindSign({.key = "k"}, inputs));
  REQUIRE(batch.errors.size() == 1);
  CHECK(batch.errors[0].index == 0);
  CHECK(DataKey("pkcs1.pem").public_key().Recovers(batch.signature(1), AsBytes(inputs[1])));
}

}  // namespace
}  // namespace rnsign::testing
