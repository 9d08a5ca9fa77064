// What a benchmark of the service signs through.
#pragma once

#include <algorithm>

#include "bench/benchmarks.h"
#include "bench/copy_server.h"
#include "client/client.h"
#include "server/server.h"

namespace rnsign::bench {

struct Target {
  static absl::StatusOr<Target> SetUp(const ServiceBenchmark& benchmark);

  // With a connection of its own, already made. It does not retry: refusals are to be seen.
  absl::StatusOr<std::unique_ptr<Client>> NewClient() const;

  std::shared_ptr<Signer> signer;
  std::unique_ptr<server::Server> server;
  std::unique_ptr<CopyServer> copy_server;
  std::string address;  // Empty in process.
  SignOptions options;
  std::optional<PublicKey> key;
};

// For how long a load runs before it is timed, so that buffers have grown and clocks have risen.
inline Seconds WarmUpTime(const ServiceBenchmark& benchmark) {
  return Seconds(std::min(benchmark.seconds / 4, 0.5));
}

// Each caller sends its next batch when the last is answered.
struct Load {
  size_t batch;
  size_t callers;
  bool urgent;
  bool shares_client = false;  // Then they all call `Sign` on one client. Needs: `batch` is 1.
};
absl::StatusOr<Row> MeasureClosedLoop(const ServiceBenchmark& benchmark, const Target& target,
                                      const Load& load);

}  // namespace rnsign::bench
