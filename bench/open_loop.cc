#include <condition_variable>
#include <future>
#include <random>
#include <thread>

#include "bench/gpu_use.h"
#include "bench/target.h"
#include "bench/workload.h"
#include "core/test_keys.h"

namespace rnsign::bench {
namespace {

// Sends calls at random moments, as a Poisson process, whether or not earlier ones are answered.
class Source {
 public:
  Source(std::unique_ptr<Client> client, SignOptions options, Workload workload)
      : client_(std::move(client)), options_(std::move(options)), workload_(std::move(workload)) {}

  struct Tally {
    size_t calls = 0, refused = 0;
    size_t signed_in_time = 0;      // Calls answered before the end.
    std::vector<double> latencies;  // In milliseconds from when a call was due.
  };

  // A call that is still open a second after the end is cancelled, and counts as having taken that
  // long.
  absl::StatusOr<Tally> Run(double calls_per_second, Time start, Time end) {
    tally_ = {};
    std::mt19937_64 random(workload_.count());
    std::exponential_distribution<double> gap(calls_per_second);
    std::vector<Client::Canceller> cancellers;
    for (Time due = start; due < end && Clock().Now() < end;
         due = After(due, Seconds(gap(random)))) {
      std::this_thread::sleep_until(due);
      cancellers.push_back(client_->SubmitDigests(
          options_, workload_.digests(),
          [this, due, end](const absl::StatusOr<SignedBatch>& reply) { Note(reply, due, end); }));
    }
    const auto all_answered = [&] { return tally_.calls == cancellers.size(); };
    std::unique_lock lock(mutex_);
    answered_.wait_for(lock, std::chrono::seconds(1), all_answered);
    lock.unlock();
    for (const Client::Canceller& cancel : cancellers) cancel();
    lock.lock();
    answered_.wait(lock, all_answered);
    RNSIGN_TRY(status_);
    return tally_;
  }

 private:
  void Note(const absl::StatusOr<SignedBatch>& reply, Time due, Time end) {
    const Time now = Clock().Now();
    const std::scoped_lock lock(mutex_);
    ++tally_.calls;
    if (absl::IsUnavailable(reply.status())) {
      ++tally_.refused;
    } else {
      tally_.latencies.push_back(1e3 * Seconds(now - due).count());
      tally_.signed_in_time += size_t{reply.ok() && now <= end};
      if (!absl::IsCancelled(reply.status()))
        status_.Update(reply.ok() ? workload_.Verify(reply->signatures) : reply.status());
    }
    answered_.notify_all();
  }

  const std::unique_ptr<Client> client_;
  const SignOptions options_;
  std::mutex mutex_;  // Guards all that follows, but for reading the workload's digests.
  Workload workload_;
  std::condition_variable answered_;
  Tally tally_;
  absl::Status status_;
};

Row QuantileOrNull(const std::vector<double>& samples, double fraction) {
  return samples.empty() ? Row() : Row(Quantile(samples, fraction));
}

// The same server as `bulk`, with the key for the urgent calls.
absl::StatusOr<Target> UrgentTarget(const LoadBenchmark& benchmark, const Target& bulk) {
  ServiceBenchmark service = benchmark.service;
  service.server = bulk.address;
  if (!benchmark.urgent_key.empty()) service.key = benchmark.urgent_key;
  if (benchmark.urgent_size) {
    service.key = "urgent";
    RNSIGN_TRY(bulk.signer->AddKey(service.key, 1, TestKey(*benchmark.urgent_size)));
    bulk.server->Publish({});
  }
  return Target::SetUp(service);
}

absl::StatusOr<std::unique_ptr<Source>> NewSource(const Target& target, size_t batch,
                                                  Priority priority) {
  RNSIGN_ASSIGN(auto client, target.NewClient());
  SignOptions options = target.options;
  options.priority = priority;
  return std::make_unique<Source>(std::move(client), options,
                                  Workload(*target.key, options.algorithm, batch));
}

}  // namespace

absl::StatusOr<std::vector<Row>> Run(const LoadBenchmark& benchmark) {
  constexpr double kUrgentPerSecond = 100;
  const ServiceBenchmark& service = benchmark.service;
  RNSIGN_ASSIGN(const Target target, Target::SetUp(service));
  RNSIGN_ASSIGN(const Target urgent_target, UrgentTarget(benchmark, target));
  RNSIGN_ASSIGN(const auto bulk, NewSource(target, service.batch, Priority::kBulk));
  RNSIGN_ASSIGN(const auto urgent, NewSource(urgent_target, 1, Priority::kLatency));
  const auto probe = [&](Time start, Seconds duration) {
    return std::async(std::launch::async, &Source::Run, urgent.get(), kUrgentPerSecond, start,
                      After(start, duration));
  };
  const Seconds timed(service.seconds);
  auto probing = probe(Clock().Now(), WarmUpTime(service) + timed);
  RNSIGN_ASSIGN(const Row peak, MeasureClosedLoop(service, target, {service.batch, 16, false}));
  RNSIGN_TRY(probing.get().status());
  const auto capacity = peak["per_second"].get<double>();
  const auto batch = static_cast<double>(service.batch);

  using Tallies = std::pair<Source::Tally, Source::Tally>;
  const auto offer = [&](double load, Seconds duration) -> absl::StatusOr<Tallies> {
    const Time start = Clock().Now();
    auto probes = probe(start, duration);
    Tallies tallies;
    RNSIGN_ASSIGN(tallies.first, bulk->Run(load * capacity / batch, start, After(start, duration)));
    RNSIGN_ASSIGN(tallies.second, probes.get());
    return tallies;
  };
  // The heaviest load has the most calls in flight.
  RNSIGN_TRY(offer(std::ranges::max(benchmark.loads), WarmUpTime(service)).status());

  std::vector<Row> rows;
  for (const double load : benchmark.loads) {
    const GpuUse gpu_use(target.signer.get());
    RNSIGN_ASSIGN(const Tallies tallies, offer(load, timed));
    const auto& [tally, probes] = tallies;
    const auto per_second = [&](size_t calls) {
      return static_cast<double>(calls) * batch / service.seconds;
    };
    rows.push_back({{"load", load},
                    {"bits", target.key->bits()},
                    {"batch", service.batch},
                    {"offered", per_second(tally.calls)},
                    {"per_second", per_second(tally.signed_in_time)},
                    {"of_capacity", per_second(tally.signed_in_time) / capacity},
                    {"refused", per_second(tally.refused)},
                    {"p50_ms", QuantileOrNull(tally.latencies, 0.5)},
                    {"p99_ms", QuantileOrNull(tally.latencies, 0.99)},
                    {"urgent_bits", urgent_target.key->bits()},
                    {"urgent_p50_ms", QuantileOrNull(probes.latencies, 0.5)},
                    {"urgent_p99_ms", QuantileOrNull(probes.latencies, 0.99)},
                    {"urgent_refused", probes.refused}});
    gpu_use.AddColumns(rows.back());
  }
  return rows;
}

}  // namespace rnsign::bench
