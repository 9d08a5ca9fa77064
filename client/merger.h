// Makes single signatures that are asked for at the same time share a request.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "client/client.h"
#include "core/mutex.h"
#include "signer/options.h"

namespace rnsign {

// One try at one signature, in a request of its own. At `deadline` the request is cancelled.
absl::StatusOr<std::string> SignAlone(Client& client, const SignOptions& options, ByteView digest,
                                      Time deadline = kNever);

// A call leaves at once unless others with its key, version, algorithm and priority are in flight.
// Otherwise it gathers with those that come after it. The callers' own threads do all the sending,
// so nothing here outlives a call. Safe to use from many threads.
class Merger {
 public:
  // A batch that is full leaves at once. The server keeps queue room for small urgent ones.
  static constexpr size_t kMostUrgentItems = kSmallBatchItems;
  static constexpr size_t kMostBulkItems = 256;
  // Calls gather while this many requests are in flight: one being signed, and one on its way.
  static constexpr size_t kWindow = 2;
  static constexpr std::chrono::milliseconds kLongestHold{50};

  // Requests that are unanswered for `longest_hold`, or for a tenth of the client's timeout, may be
  // stuck, and no longer hold any call back.
  explicit Merger(Client& client, std::chrono::milliseconds longest_hold = kLongestHold);

  // One try, which ends within the client's timeout, and as `SignAlone` would have.
  // Needs: `digest` is as long as the algorithm's hash.
  absl::StatusOr<std::string> Sign(const SignOptions& options, ByteView digest);

  // How many calls have not left yet.
  size_t gathered() const;

 private:
  struct Batch;
  using Route = std::tuple<std::string, uint32_t, Algorithm, Priority>;

  // The calls of one route.
  struct Lane {
    std::shared_ptr<Batch> gathering;  // May be null.
    std::set<const Batch*> in_flight;
    Time holds_until;
  };

  // Where a call is in its batch.
  struct Place {
    std::shared_ptr<Batch> batch;
    size_t index;
    bool is_sender;
  };

  // The first call of a batch waits here until the batch leaves.
  Place Join(const Route& route, ByteView digest, size_t most_items);
  // Lets the next batch leave.
  void Finish(const Route& route, const Batch& batch);
  absl::StatusOr<std::string> Outcome(const Place& place, const SignOptions& options,
                                      ByteView digest, Time deadline);

  Client& client_;
  const std::chrono::milliseconds hold_;
  mutable Mutex mutex_;
  std::map<Route, Lane> lanes_ RNSIGN_GUARDED_BY(mutex_);  // Only those with calls.
};

}  // namespace rnsign
