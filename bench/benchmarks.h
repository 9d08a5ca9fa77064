// The benchmarks of rnsign-bench. Each verifies what it times, and fails if a signature is wrong.
#pragma once

#include <absl/strings/str_join.h>

#include <optional>
#include <string>
#include <vector>

#include "bench/report.h"
#include "core/algorithm.h"
#include "core/key_size.h"
#include "core/status.h"
#include "signer/options.h"

namespace rnsign::bench {

// The size whose modulus is as long, and has that many primes.
inline absl::StatusOr<KeySize> WithPrimes(KeySize length, size_t primes) {
  const size_t bits = ModulusBits(length);
  std::vector<size_t> choices;
  for (const KeySize size : kRegularKeySizes) {
    if (ModulusBits(size) == bits && choices.emplace_back(PrimeCount(size)) == primes) return size;
  }
  return Invalid("there is no test key of ", bits, " bits with ", primes,
                 " primes; at that --bits, choose --primes from ", absl::StrJoin(choices, ", "));
}

struct EngineBenchmark {
  std::vector<KeySize> sizes = {KeySize::k2048, KeySize::k3072, KeySize::k4096};
  std::vector<size_t> primes = {2};
  std::string intel_library;         // Empty means the one on the library path, if there is one.
  std::vector<std::string> engines;  // Empty means all that can run.
  std::vector<size_t> batches;       // Empty means a few that suit each engine.
  size_t rounds = 7;
  double seconds = 0.1;  // For each contender, in each round.
};

// One core or one GPU stream, with no scheduler.
absl::StatusOr<std::vector<Row>> Run(const EngineBenchmark& benchmark);

struct KernelBenchmark {
  std::vector<KeySize> sizes = {KeySize::k2048, KeySize::k3072, KeySize::k4096};
  std::vector<std::string> engines;        // Empty means the GPU engines that can run.
  std::vector<std::string> tensor_shapes;  // As in `SignerOptions`.
  size_t primes = 2;                       // Sizes that cannot have so many are left out.
  size_t waves = 2;                        // In a batch.
  size_t rounds = 5;
  double seconds = 0.5;  // For each round.
};

// The most that an engine signs: three threads feed it whole waves at once, as the server's do, so
// that the host's work and the copies overlap the kernels.
absl::StatusOr<std::vector<Row>> Run(const KernelBenchmark& benchmark);

struct GpuList {};

// Times nothing. Has a row for each GPU engine at each key size, and then one for each tensor
// shape, and says whether it fits the first GPU.
absl::StatusOr<std::vector<Row>> Run(const GpuList& list);

struct ArithmeticBenchmark {
  std::vector<KeySize> sizes = {kCommonKeySizes.begin(), kCommonKeySizes.end()};
  std::string filter;  // A part of a method's name.
  size_t rounds = 15;
  double seconds = 0.002;  // For each operation, in each round.
};

// Single operations on numbers as long as a key's primes.
absl::StatusOr<std::vector<Row>> Run(const ArithmeticBenchmark& benchmark);

struct CertificateBenchmark {
  size_t count = 50'000;
  bool without_peer = false;  // Then the openssl command is not needed.
  SignerOptions signer;
};

// `rnsign issue` beside `openssl ca`, from RSA-2048 requests under an RSA-2048 CA.
absl::StatusOr<std::vector<Row>> Run(const CertificateBenchmark& benchmark);

struct ServiceBenchmark {
  std::string server;  // Empty means one in this process, on loopback, with a test key.
  std::string key = "bench";
  KeySize size = KeySize::k2048;
  SignerOptions signer;
  size_t keys = 1;          // Calls take turns with this many copies of the test key.
  bool copy_only = false;   // See copy_server.h.
  bool in_process = false;  // Leave gRPC out.
  Algorithm algorithm = Algorithm::kRs256;
  size_t batch = 0;  // 0 means a range of loads, from one urgent call to bulk.
  size_t callers = 4;
  bool urgent = false;
  bool shares_client = false;  // The callers are threads that call `Sign` on one client.
  double rate = 0;             // Signatures a second to offer; 0 means as many as are answered.
  double seconds = 2;          // For each load.
};

// Each caller sends its next batch when the last is answered. With a rate it also waits until the
// batch is due, and latency counts from then, so that falling behind is not hidden.
absl::StatusOr<std::vector<Row>> Run(const ServiceBenchmark& benchmark);

struct LoadBenchmark {
  ServiceBenchmark service = {.batch = 256, .seconds = 4};
  std::vector<double> loads = {0.1, 0.3, 0.5, 0.7, 0.9, 2, 10};  // As multiples of the capacity.
  // Urgent calls use the bulk calls' key, unless one of these gives them another.
  std::string urgent_key;              // On `service.server`.
  std::optional<KeySize> urgent_size;  // Of a second test key.
};

// Finds the capacity with a closed loop, and then offers each load in an open one. A second caller
// sends 100 single urgent calls a second throughout.
absl::StatusOr<std::vector<Row>> Run(const LoadBenchmark& benchmark);

struct Pkcs11Benchmark {
  static constexpr size_t kTargetThreads = 64;

  std::string module;   // Empty means the one that came with this program.
  std::string softhsm;  // Empty means the system's, if there is one.
  size_t threads = kTargetThreads;
  size_t rounds = 9;
  double seconds = 0.25;  // For each row, in each round.
};

// RSA-2048 through the PKCS#11 module, an agent and a server, beside direct calls to that server
// and beside SoftHSM: from one thread, and from many.
absl::StatusOr<Results> Run(const Pkcs11Benchmark& benchmark);

}  // namespace rnsign::bench
