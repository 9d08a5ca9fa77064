#include <future>

#include "bench/benchmarks.h"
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
  std::string address;  // Empty in process.

  std::unique_ptr<Client> NewClient() const {
    return address.empty() ? Client::InProcess(signer) : Client::Connect(address);
  }
};

absl::StatusOr<Target> SetUp(const ServiceBenchmark& benchmark) {
  Target target{.address = benchmark.server};
  if (!target.address.empty()) return target;
  RNSIGN_ASSIGN(target.signer, Signer::Create(benchmark.signer));
  RNSIGN_TRY(target.signer->AddKey(benchmark.key, 1, TestKey(benchmark.size)));
  if (benchmark.in_process) return target;
  RNSIGN_ASSIGN(target.server, server::Server::Start(*target.signer, "127.0.0.1:0"));
  target.address = target.server->address();
  return target;
}

// Gives the latency of each call, in milliseconds.
absl::StatusOr<std::vector<double>> Call(Client& client, const SignOptions& options,
                                         Workload workload, Time until) {
  std::vector<double> latencies;
  for (const Clock clock; latencies.empty() || clock.Now() < until;) {
    const auto promise = std::make_shared<std::promise<absl::StatusOr<SignedBatch>>>();
    const Time start = clock.Now();
    client.SubmitDigests(options, workload.digests(), [promise](absl::StatusOr<SignedBatch> reply) {
      promise->set_value(std::move(reply));
    });
    RNSIGN_ASSIGN(const SignedBatch batch, promise->get_future().get());
    latencies.push_back(1e3 * Seconds(clock.Now() - start).count());
    RNSIGN_TRY(workload.Verify(batch.signatures));
  }
  return latencies;
}

absl::StatusOr<Row> Measure(const ServiceBenchmark& benchmark, const Target& target,
                            const Load& load) {
  // A connection each. Fetching the key opens it before the clock starts.
  std::vector<std::unique_ptr<Client>> clients;
  PublicKeyInfo info;
  for (size_t i = 0; i < load.callers; ++i) {
    RNSIGN_ASSIGN(info, clients.emplace_back(target.NewClient())->GetPublicKey(benchmark.key, 0));
  }
  RNSIGN_ASSIGN(const PublicKey key, ParsePublicKey(AsBytes(info.pem), {.allow_weak_keys = true}));
  const Workload workload(key, benchmark.algorithm, load.batch);
  const SignOptions options{benchmark.key, info.key_version, benchmark.algorithm,
                            load.urgent ? Priority::kLatency : Priority::kBulk};

  const Time start = Clock().Now();
  std::vector<std::future<absl::StatusOr<std::vector<double>>>> callers;
  callers.reserve(clients.size());
  for (const auto& client : clients) {
    callers.push_back(std::async(std::launch::async, Call, std::ref(*client), options, workload,
                                 After(start, Seconds(benchmark.seconds))));
  }
  std::vector<double> latencies;
  for (auto& caller : callers) {
    RNSIGN_ASSIGN(const std::vector<double> own, caller.get());
    latencies.insert(latencies.end(), own.begin(), own.end());
  }
  const Seconds elapsed = Clock().Now() - start;
  return Row{{"algorithm", Describe(benchmark.algorithm).name},
             {"bits", key.bits()},
             {"batch", load.batch},
             {"callers", load.callers},
             {"urgent", load.urgent},
             {"calls", latencies.size()},
             {"per_second", static_cast<double>(latencies.size() * load.batch) / elapsed.count()},
             {"p50_ms", Quantile(latencies, 0.5)},
             {"p99_ms", Quantile(latencies, 0.99)}};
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
