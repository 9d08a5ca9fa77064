#include "bench/target.h"

#include "core/keys/key_file.h"
#include "core/test_keys.h"

namespace rnsign::bench {
namespace {

absl::Status StartSigner(const ServiceBenchmark& benchmark, Target& target) {
  RNSIGN_ASSIGN(target.signer, Signer::Create(benchmark.signer));
  // Each version has tables of its own, so it costs what another key would.
  std::vector<NamedKey> keys;
  for (uint32_t version = 1; version <= benchmark.keys; ++version)
    keys.push_back({benchmark.key, version, TestKey(benchmark.size)});
  RNSIGN_TRY(target.signer->SetKeys(std::move(keys)));
  if (benchmark.in_process) return absl::OkStatus();
  RNSIGN_ASSIGN(target.server, server::Server::Start(*target.signer, {.listen = "127.0.0.1:0"}));
  target.address = target.server->address();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Target> Target::SetUp(const ServiceBenchmark& benchmark) {
  Target target{.address = benchmark.server,
                .options = {.key = benchmark.key, .algorithm = benchmark.algorithm}};
  if (benchmark.copy_only) {
    RNSIGN_ASSIGN(target.copy_server, CopyServer::Start(benchmark.key, benchmark.size));
    target.address = target.copy_server->address();
  }
  if (target.address.empty()) RNSIGN_TRY(StartSigner(benchmark, target));
  RNSIGN_ASSIGN(const auto client, target.NewClient());
  RNSIGN_ASSIGN(const PublicKeyInfo info, client->GetPublicKey(benchmark.key, 0));
  RNSIGN_ASSIGN(target.key, ParsePublicKey(AsBytes(info.pem), {.allow_weak_keys = true}));
  target.options.key_version = info.key_version;
  return target;
}

absl::StatusOr<std::unique_ptr<Client>> Target::NewClient() const {
  if (address.empty()) return Client::InProcess(signer);
  RNSIGN_ASSIGN(
      auto client,
      Client::Connect(address, {.retry_for = {}, .tls_from_environment = !server && !copy_server}));
  RNSIGN_TRY(client->GetPublicKey(options.key, 0).status());
  return client;
}

}  // namespace rnsign::bench
