// Sets rnsign's PKCS#11 module beside direct calls to its server, and beside SoftHSM.
#include "bench/benchmarks.h"
#include "bench/pkcs11/rounds.h"
#include "bench/pkcs11/softhsm.h"
#include "bench/temporary_folder.h"
#include "client/client.h"
#include "core/file.h"
#include "core/keys/key_file.h"

namespace rnsign::bench {
namespace {

constexpr const char *kModule = "module", *kDirect = "grpc", *kSoftHsm = "softhsm";
constexpr const char* kSocket = "agent.sock";  // Relative, as a socket's path must be short.

constexpr double kMostOverDirectMs = 0.15;
constexpr double kLeastVsSoftHsm = 1.5;  // With `Pkcs11Benchmark::kTargetThreads`.

struct TimedRoute {
  Route route;
  std::vector<Timing> rounds;
};

// The median over the rounds of `figure(round)`.
double Median(const TimedRoute& timed, absl::FunctionRef<double(size_t round)> figure) {
  std::vector<double> samples(timed.rounds.size());
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = figure(i);
  return Quantile(samples, 0.5);
}

Row RowOf(const TimedRoute& timed, const std::vector<TimedRoute>& all) {
  const size_t threads = timed.route.signers.size();
  const auto median = [&](double Timing::* field) {
    return Median(timed, [&](size_t i) { return timed.rounds[i].*field; });
  };
  const auto against = [&](std::string_view name, double Timing::* field, auto compare) -> Row {
    const auto peer = std::ranges::find_if(all, [&](const TimedRoute& other) {
      return other.route.name == name && other.route.signers.size() == threads;
    });
    if (peer == all.end()) return {};
    return Median(
        timed, [&](size_t i) { return compare(timed.rounds[i].*field, peer->rounds[i].*field); });
  };
  const bool is_module = timed.route.name == kModule, is_lone = is_module && threads == 1;
  const Row over_direct = is_lone ? against(kDirect, &Timing::p50_ms, std::minus()) : Row();
  const Row vs_softhsm = against(kSoftHsm, &Timing::per_core_second, std::divides());
  Row target, met;
  if (is_lone) {
    target = absl::StrCat("over_grpc_ms <= ", kMostOverDirectMs);
    met = over_direct <= kMostOverDirectMs;
  } else if (is_module && threads == Pkcs11Benchmark::kTargetThreads) {
    target = absl::StrCat("vs_softhsm >= ", kLeastVsSoftHsm);
    if (!vs_softhsm.is_null()) met = vs_softhsm >= kLeastVsSoftHsm;
  }
  return {{"through", timed.route.name},
          {"threads", threads},
          {"p50_ms", median(&Timing::p50_ms)},
          {"per_second", median(&Timing::per_second)},
          {"per_core_second", median(&Timing::per_core_second)},
          {"caller_us", median(&Timing::caller_us)},
          {"agent_us", timed.route.agent != nullptr ? Row(median(&Timing::agent_us)) : Row()},
          {"server_us", timed.route.server != nullptr ? Row(median(&Timing::server_us)) : Row()},
          {"over_grpc_ms", over_direct},
          {"vs_softhsm", vs_softhsm},
          {"target", target},
          {"met", met}};
}

absl::Status ConnectToAgent(Module& module) {
  RNSIGN_TRY(module.Initialize());
  RNSIGN_ASSIGN(const CK_SESSION_HANDLE session, module.OpenSession());
  // Some other module's token would count a wrong PIN against its owner.
  RNSIGN_TRY(module.FindKey(session, CKO_PUBLIC_KEY).status());
  return module.LogIn(session, CKU_USER);
}

absl::StatusOr<std::vector<SignMessage>> Sessions(const Module& module, size_t threads) {
  std::vector<SignMessage> signers(threads);
  for (SignMessage& signer : signers) {
    RNSIGN_ASSIGN(signer, module.NewSigner());
  }
  return signers;
}

// Each load has the priority that suits it best.
std::vector<SignMessage> DirectCallers(Client& client, size_t threads) {
  const SignOptions options{.key = std::string(Module::kKeyLabel),
                            .priority = threads == 1 ? Priority::kLatency : Priority::kBulk};
  return {threads,
          [&client, options](std::string_view message) { return client.Sign(options, message); }};
}

absl::StatusOr<std::vector<Row>> Measure(const Pkcs11Benchmark& benchmark, const PublicKey& key,
                                         std::vector<TimedRoute> all) {
  for (size_t round = 0; round <= benchmark.rounds; ++round) {
    const bool warm_up = round == 0;
    for (auto& [route, rounds] : all) {
      const absl::StatusOr<Timing> timing = TimeRound(route, key, Seconds(benchmark.seconds));
      RNSIGN_TRY(Annotate(timing.status(), route.name));
      if (!warm_up) rounds.push_back(*timing);
    }
  }
  std::vector<Row> rows(all.size());
  for (size_t i = 0; i < all.size(); ++i) rows[i] = RowOf(all[i], all);
  return rows;
}

// `softhsm` may be null. Both are finalized before the folder goes.
absl::StatusOr<Results> RunInFolder(const Pkcs11Benchmark& benchmark,
                                    std::unique_ptr<Module> module,
                                    std::unique_ptr<Module> softhsm) {
  RNSIGN_ASSIGN(const SecretBytes key_file, GenerateKeyFile(2048));
  RNSIGN_ASSIGN(const PublicKey key, ParsePublicKey(key_file));
  RNSIGN_TRY(File::CreateFolder("keys").status());
  RNSIGN_TRY(CreateSecretFile(absl::StrCat("keys/", Module::kKeyLabel, ".pem"), key_file));
  setenv("RNSIGN_AGENT", kSocket, /*replace=*/1);

  Results results;
  if (softhsm) {
    const absl::StatusOr<std::string> description = SetUpSoftHsm(*softhsm, key_file);
    RNSIGN_TRY(Annotate(description.status(), "--softhsm"));
    results.peers[kSoftHsm] = *description;
  } else {
    results.not_measured[kSoftHsm] = "it is not installed; name libsofthsm2.so with --softhsm";
  }
  // A GPU's work would not count as processor time.
  RNSIGN_ASSIGN(const auto server, Daemon::Start("rnsignd", {"--keys", "keys", "--listen",
                                                             "127.0.0.1:0", "--gpus", "none"}));
  RNSIGN_ASSIGN(const auto agent, Daemon::Start("rnsign", {"agent", "--socket", kSocket, "--server",
                                                           server->address(), "--no-tls"}));
  RNSIGN_TRY(Annotate(ConnectToAgent(*module), "--module"));
  RNSIGN_ASSIGN(
      const auto client,
      Client::Connect(server->address(), {.retry_for = {}, .tls_from_environment = false}));

  std::vector<TimedRoute> all;
  for (const size_t threads : {size_t{1}, benchmark.threads}) {
    all.push_back({{kDirect, DirectCallers(*client, threads), nullptr, server.get()}});
    RNSIGN_ASSIGN(std::vector<SignMessage> signers, Sessions(*module, threads));
    all.push_back({{kModule, signers, agent.get(), server.get()}});
    if (!softhsm) continue;
    RNSIGN_ASSIGN(signers, Sessions(*softhsm, threads));
    all.push_back({{kSoftHsm, signers}});
  }
  RNSIGN_ASSIGN(results.rows, Measure(benchmark, key, std::move(all)));
  return results;
}

}  // namespace

absl::StatusOr<Results> Run(const Pkcs11Benchmark& benchmark) {
  auto module = Module::Load(benchmark.module.empty()
                                 ? ProgramFolder().parent_path() / "lib/librnsign-pkcs11.so"
                                 : std::filesystem::path(benchmark.module));
  RNSIGN_TRY(Annotate(module.status(), "--module"));
  const std::string peer = benchmark.softhsm.empty() ? InstalledSoftHsm() : benchmark.softhsm;
  auto softhsm = peer.empty() ? std::unique_ptr<Module>() : Module::Load(peer);
  RNSIGN_TRY(Annotate(softhsm.status(), "--softhsm"));
  return InTemporaryFolder(
      [&] { return RunInFolder(benchmark, *std::move(module), *std::move(softhsm)); });
}

}  // namespace rnsign::bench
