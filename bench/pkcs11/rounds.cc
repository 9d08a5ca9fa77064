#include "bench/pkcs11/rounds.h"

#include <future>

#include "bench/report.h"
#include "core/hash.h"

namespace rnsign::bench {
namespace {

struct SignedMessage {
  std::string message, signature;
  double milliseconds;
};

absl::StatusOr<std::vector<SignedMessage>> SignUntil(const SignMessage& sign, size_t thread,
                                                     const std::shared_future<Time>& until) {
  std::vector<SignedMessage> calls;
  for (const Time end = until.get(); calls.empty() || Clock().Now() < end;) {
    std::string message = absl::StrCat(thread, " ", calls.size());
    const Time start = Clock().Now();
    RNSIGN_ASSIGN(std::string signature, sign(message));
    const Seconds time = Clock().Now() - start;
    calls.push_back({std::move(message), std::move(signature), 1e3 * time.count()});
  }
  return calls;
}

struct Clocks {
  explicit Clocks(const Route& route)
      : agent(route.agent != nullptr ? route.agent->CpuTime() : Seconds()),
        server(route.server != nullptr ? route.server->CpuTime() : Seconds()) {}

  Time wall = Clock().Now();
  Seconds caller = ReadClock(CLOCK_PROCESS_CPUTIME_ID), agent, server;
};

}  // namespace

absl::StatusOr<Timing> TimeRound(const Route& route, const PublicKey& key, Seconds duration) {
  std::promise<Time> end;  // The threads wait for it, so that starting them is not timed.
  const std::shared_future<Time> until = end.get_future();
  std::vector<std::future<absl::StatusOr<std::vector<SignedMessage>>>> threads(
      route.signers.size());
  for (size_t i = 0; i < threads.size(); ++i)
    threads[i] = std::async(std::launch::async, SignUntil, std::cref(route.signers[i]), i, until);
  const Clocks before(route);
  end.set_value(After(before.wall, duration));
  for (const auto& thread : threads) thread.wait();
  const Clocks after(route);

  std::vector<double> latencies;
  for (auto& thread : threads) {
    RNSIGN_ASSIGN(const std::vector<SignedMessage> calls, thread.get());
    for (const auto& [message, signature, milliseconds] : calls) {
      const std::string digest = HashOf(Hash::kSha256, message);
      if (!key.Verifies(Algorithm::kRs256, AsBytes(digest), AsBytes(signature)))
        return absl::InternalError("a signature was wrong");
      latencies.push_back(milliseconds);
    }
  }
  const auto count = static_cast<double>(latencies.size());
  const double caller = (after.caller - before.caller).count() / count;
  const double agent = (after.agent - before.agent).count() / count;
  const double server = (after.server - before.server).count() / count;
  return Timing{.per_second = count / Seconds(after.wall - before.wall).count(),
                .p50_ms = Quantile(latencies, 0.5),
                .per_core_second = 1 / (caller + agent + server),
                .caller_us = 1e6 * caller,
                .agent_us = 1e6 * agent,
                .server_us = 1e6 * server};
}

}  // namespace rnsign::bench
