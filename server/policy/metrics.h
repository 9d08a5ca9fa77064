// What Prometheus sees. No label holds a caller's text: a key, a version or a grant is named only
// if it exists.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "signer/signer.h"

namespace rnsign::server {

// Of this process. Gives 0 at the limit of open files.
size_t ResidentBytes();

// The counters and histograms. Safe to use from many threads.
class Metrics final : public Observer {
 public:
  Metrics();

  void OnStart(bool urgent, Seconds waited) override;
  void OnEngineTurn(const std::string& engine, std::optional<int> gpu, size_t rows) override;
  // What an engine has signed may never be released, so it is `CountSigned` that counts it.
  void OnEngineSigned(const std::string& /*engine*/, std::optional<int> /*gpu*/,
                      const std::string& /*key*/, size_t /*count*/) override {}

  // A batch on a stream counts as a call. `grant` is empty for a caller without one.
  void CountCall(const std::string& method, const std::string& grant, absl::StatusCode outcome);
  void TimeSignedCall(bool urgent, size_t items, Seconds duration);
  // Each item goes to one of these two, once, when its call is answered.
  void CountSigned(const std::string& key, const std::string& grant, const SignedBatch& batch);
  void CountUnsigned(const std::string& key, absl::StatusCode outcome, size_t count);

  void NoteReload(bool succeeded) { reloaded_ = succeeded; }

  // How things stand at one moment, apart from what the signer knows.
  struct State {
    bool is_serving;
    size_t open_calls;
    size_t unsent_bytes;
    size_t dropped_readers;
    std::optional<int64_t> certificate_expiry;
    size_t connections;
    size_t connection_bytes;
    size_t dropped_connections;
  };
  std::vector<prometheus::MetricFamily> Collect(const Signer& signer, const State& state) const;

 private:
  void DescribeKeys(const KeyRing& keys, prometheus::Registry& now) const;
  Date LastSigned(const std::string& key, uint32_t version) const;

  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& signatures_;
  prometheus::Family<prometheus::Counter>& calls_;
  prometheus::Family<prometheus::Counter>& grant_calls_;
  prometheus::Family<prometheus::Counter>& version_signatures_;
  prometheus::Family<prometheus::Histogram>& turns_;
  prometheus::Histogram& request_items_;
  std::array<prometheus::Histogram*, 2> waits_, durations_;  // By urgency.
  std::atomic<bool> reloaded_ = true;
  mutable Mutex mutex_;
  std::map<std::pair<std::string, uint32_t>, Date> last_signed_ RNSIGN_GUARDED_BY(mutex_);
};

}  // namespace rnsign::server
