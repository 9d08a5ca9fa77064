#include "server/policy/metrics.h"

#include <absl/strings/ascii.h>
#include <prometheus/gauge.h>
#include <unistd.h>

#include <fstream>

#include "signer/key_ring.h"

namespace rnsign::server {
namespace {

using prometheus::Histogram;
using prometheus::Labels;
using prometheus::Registry;

Histogram::BucketBoundaries TimeBuckets() {
  return {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
          0.1,    0.25,    0.5,    1,     2.5,    5,     10,   30};
}

Histogram::BucketBoundaries SizeBuckets() {
  return {1, 4, 16, 64, 256, 1024, 4096, 16'384, 65'536};
}

auto& Counters(Registry& registry, const char* name, const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

auto& Gauges(Registry& registry, const char* name, const char* help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

auto& Histograms(Registry& registry, const char* name, const char* help) {
  return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
}

Labels PriorityLabel(bool urgent) { return {{"priority", urgent ? "latency" : "bulk"}}; }

Labels EngineLabels(const std::string& engine, std::optional<int> gpu, Labels others = {}) {
  others.insert({{"engine", engine}, {"gpu", gpu ? absl::StrCat(*gpu) : ""}});
  return others;
}

std::array<Histogram*, 2> ByUrgency(prometheus::Family<Histogram>& times) {
  return {&times.Add(PriorityLabel(false), TimeBuckets()),
          &times.Add(PriorityLabel(true), TimeBuckets())};
}

std::string OutcomeLabel(absl::StatusCode code) {
  return absl::AsciiStrToLower(absl::StatusCodeToString(code));
}

void DescribeSigner(const Signer& signer, Registry& now) {
  auto& depth = Gauges(now, "rnsign_queue_depth", "Signatures accepted and not yet made.");
  const QueueDepth queued = signer.Queued();
  depth.Add(PriorityLabel(false)).Set(static_cast<double>(queued.bulk));
  depth.Add(PriorityLabel(true)).Set(static_cast<double>(queued.urgent));

  auto& available = Gauges(now, "rnsign_engine_available", "1 if the engine can sign.");
  auto& lost = Gauges(now, "rnsign_engine_needs_restart",
                      "1 if the engine's GPU is of no use until the process restarts.");
  auto& failed = Counters(now, "rnsign_failed_checks_total",
                          "Signatures that failed their check and were withheld.");
  for (const EngineReport& engine : signer.Engines()) {
    const Labels labels = EngineLabels(engine.name, engine.gpu);
    available.Add(labels).Set(engine.available ? 1 : 0);
    lost.Add(labels).Set(engine.needs_restart ? 1 : 0);
    failed.Add(labels).Increment(static_cast<double>(engine.failed_checks));
  }
}

Labels VersionLabels(const std::string& key, uint32_t version, Labels others = {}) {
  others.insert({{"key", key}, {"version", absl::StrCat(version)}});
  return others;
}

}  // namespace

size_t ResidentBytes() {
  size_t total_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * getpagesize();
}

Metrics::Metrics()
    : signatures_(
          Counters(registry_, "rnsign_signatures_total", "Items asked for, by their outcome.")),
      calls_(Counters(registry_, "rnsign_calls_total",
                      "Calls answered; each batch of a stream is one.")),
      grant_calls_(Counters(registry_, "rnsign_grant_calls_total",
                            "Calls answered, by their callers' grants.")),
      version_signatures_(Counters(registry_, "rnsign_version_signatures_total",
                                   "Signatures released, by key, version and grant.")),
      turns_(Histograms(registry_, "rnsign_batch_size", "Signatures given to an engine at once.")),
      request_items_(
          Histograms(registry_, "rnsign_request_size", "Items in a call that was signed.")
              .Add({}, SizeBuckets())),
      waits_(ByUrgency(Histograms(registry_, "rnsign_queue_wait_seconds",
                                  "From a call's acceptance until its signing begins."))),
      durations_(ByUrgency(Histograms(registry_, "rnsign_call_duration_seconds",
                                      "From request to reply, of calls that were signed."))) {}

void Metrics::OnStart(bool urgent, Seconds waited) { waits_[urgent]->Observe(waited.count()); }

void Metrics::OnEngineTurn(const std::string& engine, std::optional<int> gpu, size_t rows) {
  turns_.Add(EngineLabels(engine, gpu), SizeBuckets()).Observe(static_cast<double>(rows));
}

void Metrics::CountCall(const std::string& method, const std::string& grant,
                        absl::StatusCode outcome) {
  calls_.Add({{"method", method}, {"outcome", OutcomeLabel(outcome)}}).Increment();
  grant_calls_.Add({{"grant", grant}, {"outcome", OutcomeLabel(outcome)}}).Increment();
}

void Metrics::TimeSignedCall(bool urgent, size_t items, Seconds duration) {
  durations_[urgent]->Observe(duration.count());
  request_items_.Observe(static_cast<double>(items));
}

void Metrics::CountSigned(const std::string& key, const std::string& grant,
                          const SignedBatch& batch) {
  if (batch.signed_by.empty()) return;
  version_signatures_.Add(VersionLabels(key, batch.key_version, {{"grant", grant}}))
      .Increment(static_cast<double>(batch.size() - batch.errors.size()));
  for (const auto& [engine, gpu, count] : batch.signed_by) {
    signatures_.Add(EngineLabels(engine, gpu, {{"key", key}, {"outcome", "ok"}}))
        .Increment(static_cast<double>(count));
  }
  const Date now = DateNow();
  const MutexLock lock(mutex_);
  last_signed_[{key, batch.key_version}] = now;
}

void Metrics::CountUnsigned(const std::string& key, absl::StatusCode outcome, size_t count) {
  signatures_
      .Add(EngineLabels("none", std::nullopt, {{"key", key}, {"outcome", OutcomeLabel(outcome)}}))
      .Increment(static_cast<double>(count));
}

Date Metrics::LastSigned(const std::string& key, uint32_t version) const {
  const MutexLock lock(mutex_);
  const auto found = last_signed_.find({key, version});
  return found != last_signed_.end() ? found->second : Date();
}

void Metrics::DescribeKeys(const KeyRing& keys, Registry& now) const {
  auto& active = Gauges(now, "rnsign_key_active_version", "The version that signs by default.");
  auto& states = Gauges(now, "rnsign_version_state", "1 for the state that a key's version is in.");
  auto& starts = Gauges(now, "rnsign_version_active_from_timestamp_seconds",
                        "When a version becomes or became active by itself.");
  auto& last_signed = Gauges(now, "rnsign_version_last_signed_timestamp_seconds",
                             "When a version last signed; 0 if not since the server started.");
  const Date date = DateNow();
  for (const auto& [name, family] : keys.families()) {
    active.Add({{"key", name}}).Set(family.Active(date).number);
    for (const auto& [number, version] : family.versions) {
      const std::string state(NameOf(family.StateOf(*version, date)));
      states.Add(VersionLabels(name, number, {{"state", state}})).Set(1);
      last_signed.Add(VersionLabels(name, number))
          .Set(static_cast<double>(UnixTime(LastSigned(name, number))));
      if (const std::optional<Date>& start = version->dates.active_from)
        starts.Add(VersionLabels(name, number)).Set(static_cast<double>(UnixTime(*start)));
    }
  }
}

std::vector<prometheus::MetricFamily> Metrics::Collect(const Signer& signer,
                                                       const State& state) const {
  Registry now;
  const auto gauge = [&](const char* name, auto value, const char* help) {
    Gauges(now, name, help).Add({}).Set(static_cast<double>(value));
  };
  const auto counter = [&](const char* name, auto value, const char* help) {
    Counters(now, name, help).Add({}).Increment(static_cast<double>(value));
  };
  DescribeSigner(signer, now);
  DescribeKeys(*signer.keys(), now);
  gauge("rnsign_queue_limit", signer.max_queue(), "The most signatures that may wait.");
  gauge("rnsign_serving", state.is_serving, "1 if health is SERVING.");
  gauge("rnsign_open_calls", state.open_calls, "Calls and streams in progress.");
  gauge("rnsign_unsent_bytes", state.unsent_bytes,
        "The charge for replies that wait for their readers.");
  counter("rnsign_dropped_readers_total", state.dropped_readers,
          "Calls cancelled for not reading their replies.");
  gauge("rnsign_connections", state.connections, "Open connections for calls.");
  gauge("rnsign_connection_bytes", state.connection_bytes,
        "The charge for connections, their open calls and the requests that are arriving.");
  counter("rnsign_dropped_connections_total", state.dropped_connections,
          "Connections closed to keep within a limit.");
  gauge("rnsign_last_reload_successful", reloaded_.load(), "0 if the last reload failed or hangs.");
  if (state.certificate_expiry)
    gauge("rnsign_tls_expiry_timestamp_seconds", *state.certificate_expiry,
          "When the server's certificate expires.");
  if (const size_t resident = ResidentBytes(); resident > 0)
    gauge("process_resident_memory_bytes", resident, "Resident memory.");
  counter("process_cpu_seconds_total", ReadClock(CLOCK_PROCESS_CPUTIME_ID).count(),
          "Processor time.");

  std::vector<prometheus::MetricFamily> families = registry_.Collect();
  std::ranges::move(now.Collect(), std::back_inserter(families));
  return families;
}

}  // namespace rnsign::server
