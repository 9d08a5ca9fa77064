#include <future>
#include <thread>

#include "bench/gpu_use.h"
#include "bench/target.h"
#include "bench/workload.h"

namespace rnsign::bench {
namespace {

// A thread with one call in flight.
struct Caller {
  absl::Status Call(size_t turn) {
    if (benchmark.keys > 1) options.key_version = 1 + turn % benchmark.keys;
    if (message) {
      RNSIGN_ASSIGN(const std::string signature, client->Sign(options, *message));
      return Answered(AsBytes(signature));
    }
    const auto promise = std::make_shared<std::promise<absl::StatusOr<SignedBatch>>>();
    client->SubmitDigests(
        options, workload.digests(),
        [promise](absl::StatusOr<SignedBatch> reply) { promise->set_value(std::move(reply)); });
    RNSIGN_ASSIGN(const SignedBatch batch, promise->get_future().get());
    return Answered(batch.signatures);
  }

  absl::Status Answered(ByteView signatures) {
    answered = Clock().Now();
    return benchmark.copy_only ? workload.VerifyCopies(signatures) : workload.Verify(signatures);
  }

  // Between them the callers use every key, as a key's first call on an engine also uploads it.
  absl::Status WarmUp(size_t first_turn, size_t stride, Time until) {
    for (size_t turn = first_turn;; turn += stride) {
      RNSIGN_TRY(Call(turn));
      if (turn + stride >= benchmark.keys && Clock().Now() >= until) return absl::OkStatus();
    }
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
  std::shared_ptr<Client> client;
  SignOptions options;
  Workload workload;
  std::optional<std::string> message;  // The workload's only one, if the caller uses `Sign`.
  Time answered;
};

absl::StatusOr<std::vector<Caller>> MakeCallers(const ServiceBenchmark& benchmark,
                                                const Target& target, const Load& load) {
  SignOptions options = target.options;
  if (load.urgent) options.priority = Priority::kLatency;
  std::vector<Caller> callers;
  std::shared_ptr<Client> client;
  for (size_t i = 0; i < load.callers; ++i) {
    if (i == 0 || !load.shares_client) {
      RNSIGN_ASSIGN(client, target.NewClient());
    }
    // Callers that share requests sign different messages, so that a mix-up is found.
    const size_t first = load.shares_client ? i : 0;
    callers.push_back({benchmark, client, options,
                       Workload(*target.key, benchmark.algorithm, load.batch, first)});
    if (load.shares_client) callers.back().message = Workload::Message(first);
  }
  return callers;
}

// Runs that step of every caller at once.
template <class Result>
std::vector<std::future<Result>> StartAll(std::vector<Caller>& callers,
                                          Result (Caller::*step)(size_t, size_t, Time), Time time) {
  std::vector<std::future<Result>> running;
  running.reserve(callers.size());
  for (size_t i = 0; i < callers.size(); ++i)
    running.push_back(std::async(std::launch::async, step, &callers[i], i, callers.size(), time));
  return running;
}

}  // namespace

absl::StatusOr<Row> MeasureClosedLoop(const ServiceBenchmark& benchmark, const Target& target,
                                      const Load& load) {
  RNSIGN_ASSIGN(std::vector<Caller> callers, MakeCallers(benchmark, target, load));
  // A server that is to be offered a fixed rate gets one burst, and no more.
  const Time warm = After(Clock().Now(), benchmark.rate == 0 ? WarmUpTime(benchmark) : Seconds());
  for (auto& caller : StartAll(callers, &Caller::WarmUp, warm)) RNSIGN_TRY(caller.get());

  const auto server_cpu = [&] {
    return target.copy_server ? target.copy_server->CpuTime() : Seconds();
  };
  const GpuUse gpu_use(target.signer.get());
  const Seconds cpu_before = server_cpu();
  const Client& client = *callers.front().client;
  const uint64_t batches_before = client.BatchesSent();
  const Time start = Clock().Now();
  std::vector<double> latencies;
  for (auto& caller : StartAll(callers, &Caller::Run, start)) {
    RNSIGN_ASSIGN(const std::vector<double> own, caller.get());
    latencies.insert(latencies.end(), own.begin(), own.end());
  }
  const Seconds elapsed = Clock().Now() - start;
  const auto items = static_cast<double>(latencies.size() * load.batch);
  const size_t calls = load.shares_client && !benchmark.in_process
                           ? client.BatchesSent() - batches_before
                           : latencies.size();
  Row row{{"algorithm", Describe(benchmark.algorithm).name},
          {"bits", target.key->bits()},
          {"keys", benchmark.keys},
          {"batch", load.batch},
          {"callers", load.callers},
          {"urgent", load.urgent},
          {"shared_client", load.shares_client},
          {"calls", calls},
          {"per_call", items / static_cast<double>(calls)},
          {"per_second", items / elapsed.count()},
          {"p50_ms", Quantile(latencies, 0.5)},
          {"p99_ms", Quantile(latencies, 0.99)},
          {"server_cpu_us",
           target.copy_server ? Row(1e6 * (server_cpu() - cpu_before).count() / items) : Row()}};
  gpu_use.AddColumns(row);
  return row;
}

absl::StatusOr<std::vector<Row>> Run(const ServiceBenchmark& benchmark) {
  if (benchmark.shares_client && benchmark.batch != 1)
    return Invalid("--shared-client makes single calls; give --batch 1");
  RNSIGN_ASSIGN(const Target target, Target::SetUp(benchmark));
  std::vector<Load> loads = {
      {benchmark.batch, benchmark.callers, benchmark.urgent, benchmark.shares_client}};
  if (benchmark.batch == 0) {
    loads = {{.batch = 1, .callers = 1, .urgent = true, .shares_client = true},
             {.batch = 1, .callers = 16, .urgent = false},
             {.batch = 1, .callers = 16, .urgent = false, .shares_client = true},
             {.batch = 1, .callers = 256, .urgent = false, .shares_client = true},
             {.batch = 64, .callers = 4, .urgent = false},
             {.batch = 1024, .callers = 4, .urgent = false}};
  }
  std::vector<Row> rows;
  for (const Load& load : loads) {
    RNSIGN_ASSIGN(rows.emplace_back(), MeasureClosedLoop(benchmark, target, load));
  }
  return rows;
}

}  // namespace rnsign::bench
