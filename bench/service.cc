#include <future>
#include <thread>

#include "bench/benchmarks.h"
#include "bench/copy_server.h"
#include "bench/workload.h"
#include "client/client.h"
#include "core/key_file.h"
#include "core/test_keys.h"
#include "server/server.h"

namespace rnsign::bench {
namespace {

struct Load {
  size_t batch;
  size_t callers;
  bool urgent;
};

// What the callers sign through.
struct Target {
  std::shared_ptr<Signer> signer;
  std::unique_ptr<server::Server> server;
  std::unique_ptr<CopyServer> copy_server;
  std::string address;  // Empty in process.

  absl::StatusOr<std::unique_ptr<Client>> NewClient() const {
    // A refusal is part of what is measured.
    return address.empty() ? Client::InProcess(signer) : Client::Connect(address, {.retry_for = {}});
  }
};

absl::StatusOr<Target> SetUp(const ServiceBenchmark& benchmark) {
  Target target{.address = benchmark.server};
  if (benchmark.copy_only) {
    RNSIGN_ASSIGN(target.copy_server, CopyServer::Start(benchmark.key, benchmark.size));
    target.address = target.copy_server->address();
  }
  if (!target.address.empty()) return target;
  RNSIGN_ASSIGN(target.signer, Signer::Create(benchmark.signer));
  // Each version has tables of its own, so it costs what another key would.
  std::vector<NamedKey> keys;
  for (uint32_t version = 1; version <= benchmark.keys; ++version) keys.push_back({benchmark.key, version, TestKey(benchmark.size)});
  RNSIGN_TRY(target.signer->SetKeys(std::move(keys)));
  if (benchmark.in_process) return target;
  RNSIGN_ASSIGN(target.server, server::Server::Start(*target.signer, {.listen = "127.0.0.1:0"}));
  target.address = target.server->address();
  return target;
}

// One connection, with one call in flight.
struct Caller {
  absl::Status Call(size_t turn) {
    if (benchmark.keys > 1) options.key_version = 1 + turn % benchmark.keys;
    const auto promise = std::make_shared<std::promise<absl::StatusOr<SignedBatch>>>();
    client->SubmitDigests(
        options, workload.digests(),
        [promise](absl::StatusOr<SignedBatch> reply) { promise->set_value(std::move(reply)); });
    RNSIGN_ASSIGN(const SignedBatch batch, promise->get_future().get());
    answered = Clock().Now();
    return benchmark.copy_only ? workload.VerifyCopies(batch.signatures)
                               : workload.Verify(batch.signatures);
  }

  // Takes every `stride`th turn. Gives the latency of each call, in milliseconds.
  absl::StatusOr<std::vector<double>> Run(size_t first_turn, size_t stride, Time start) {
    const Time until = After(start, Seconds(benchmark.seconds));
    std::vector<double> latencies;
    for (size_t turn = first_turn;; turn += stride) {
      const Time due = benchmark.rate == 0
                           ? Clock().Now()
                           : After(start, Seconds(static_cast<double>(turn * workload.count()) /
                                                  benchmark.rate));
      if (!latencies.empty() && std::max(due, Clock().Now()) >= until) return latencies;
      std::this_thread::sleep_until(due);
      RNSIGN_TRY(Call(turn));
      latencies.push_back(1e3 * Seconds(answered - due).count());
    }
  }

  const ServiceBenchmark& benchmark;
  std::unique_ptr<Client> client;
  SignOptions options;
  Workload workload;
  Time answered;
};

absl::StatusOr<Row> Measure(const ServiceBenchmark& benchmark, const Target& target,
                            const Load& load) {
  RNSIGN_ASSIGN(const auto first, target.NewClient());
  RNSIGN_ASSIGN(const PublicKeyInfo info, first->GetPublicKey(benchmark.key, 0));
  RNSIGN_ASSIGN(const PublicKey key, ParsePublicKey(AsBytes(info.pem), {.allow_weak_keys = true}));
  const Workload workload(key, benchmark.algorithm, load.batch);
  const SignOptions options{benchmark.key, info.key_version, benchmark.algorithm,
                            load.urgent ? Priority::kLatency : Priority::kBulk};
  std::vector<Caller> callers;
  for (size_t i = 0; i < load.callers; ++i) {
    RNSIGN_ASSIGN(auto client, target.NewClient());
    callers.push_back({benchmark, std::move(client), options, workload});
    RNSIGN_TRY(callers.back().client->GetPublicKey(benchmark.key, 0).status());  // Connects.
  }
  // A key's first call on an engine also tests and uploads it.
  for (size_t turn = 0; turn < benchmark.keys; ++turn) RNSIGN_TRY(callers.front().Call(turn));

  const auto server_cpu = [&] {
    return target.copy_server ? target.copy_server->CpuTime() : Seconds();
  };
  const Seconds cpu_before = server_cpu();
  const Time start = Clock().Now();
  std::vector<std::future<absl::StatusOr<std::vector<double>>>> running;
  running.reserve(callers.size());
  for (size_t i = 0; i < callers.size(); ++i) {
    running.push_back(
        std::async(std::launch::async, &Caller::Run, &callers[i], i, callers.size(), start));
  }
  std::vector<double> latencies;
  for (auto& caller : running) {
    RNSIGN_ASSIGN(const std::vector<double> own, caller.get());
    latencies.insert(latencies.end(), own.begin(), own.end());
  }
  const Seconds elapsed = Clock().Now() - start;
  const auto items = static_cast<double>(latencies.size() * load.batch);
  return Row{{"algorithm", Describe(benchmark.algorithm).name},
             {"bits", key.bits()},
             {"keys", benchmark.keys},
             {"batch", load.batch},
             {"callers", load.callers},
             {"urgent", load.urgent},
             {"calls", latencies.size()},
             {"per_second", items / elapsed.count()},
             {"p50_ms", Quantile(latencies, 0.5)},
             {"p99_ms", Quantile(latencies, 0.99)},
             {"server_cpu_us",
              target.copy_server ? Row(1e6 * (server_cpu() - cpu_before).count() / items) : Row()},
             {"peak_host_mb", target.signer ? Row(PeakMegabytes()) : Row()}};
}

}  // namespace

absl::StatusOr<std::vector<Row>> Run(const ServiceBenchmark& benchmark) {
  RNSIGN_ASSIGN(const Target target, SetUp(benchmark));
  std::vector<Load> loads = {{benchmark.batch, benchmark.callers, benchmark.urgent}};
  if (benchmark.batch == 0)
    loads = {{1, 1, true}, {1, 16, false}, {64, 4, false}, {1024, 4, false}};
  std::vector<Row> rows;
  for (const Load& load : loads) {
    RNSIGN_ASSIGN(rows.emplace_back(), Measure(benchmark, target, load));
  }
  return rows;
}

}  // namespace rnsign::bench
