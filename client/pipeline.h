// Signs any number of items in bounded memory: it cuts them into batches, keeps several in flight,
// and hands back the results in order.
#pragma once

#include <deque>
#include <functional>
#include <future>

#include "client/client.h"
#include "core/hash.h"

// Only `SpotCheckWith` needs it, and a program on rnsign::remote may have no GMP.
#if __has_include(<gmpxx.h>)
#include "core/keys/public_key.h"
#endif

namespace rnsign {

// For one thread. All items are signed by the key and version that sign the first batch: a batch
// under another key is a failure, FAILED_PRECONDITION. A batch that gets UNAVAILABLE or a retry
// hint is sent again. Any other failure of a batch, or an error from the sink, ends the pipeline:
// every later call returns it.
class Pipeline {
 public:
  // Called once per item, from within the calls below. The view lasts for the call.
  using Sink = std::function<absl::Status(const absl::StatusOr<ByteView>& signature)>;

  Pipeline(Client& client, SignOptions options, Sink sink);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  // Cancels what is in flight.
  ~Pipeline();

  // Verifies one signature of each batch under a `PublicKey`, so that a server with another key is
  // found out.
  template <class Key>
  void SpotCheckWith(Key key) {
    verifies_ = std::bind_front(&Key::Verifies, std::move(key));
  }

  // `then` is called when the sink has had a batch, as the next may be long in coming. Its error
  // ends the pipeline.
  void AfterEachBatch(std::function<absl::Status()> then) { after_batch_ = std::move(then); }

  // These three wait while too much is in flight.
  absl::Status AddMessage(ByteView message);
  absl::Status AddDigest(ByteView digest);
  // Holds the place of an item that could not be read. The sink gets `error` in its turn.
  absl::Status AddFailure(absl::Status error);

  // Sends the items added so far, and delivers those that are signed within `wait`.
  absl::Status Flush(std::chrono::milliseconds wait = {});
  // Sends and delivers everything.
  absl::Status Finish();

  // Drops the items that the sink has not had, and any failure. From here on each batch is for the
  // version that is active when it arrives, and fails the pipeline unless that is the key with this
  // fingerprint. Needs: it is not called from the sink.
  void RestartWithActive(std::string key_fingerprint);

  // Whether the sink has had every item.
  bool idle() const { return open_.items == 0 && in_flight_.empty(); }

 private:
  using TimePoint = std::chrono::steady_clock::time_point;

  struct Batch {
    size_t items = 0;
    std::vector<uint8_t> digests;
    std::vector<ItemError> failures;
    std::future<absl::StatusOr<SignedBatch>> result;
    Client::Canceller cancel;
    TimePoint sent;
    bool was_repeated = false;
  };

  absl::Status Added();
  absl::Status SendOpenBatch();
  void Send(Batch& batch);
  absl::StatusOr<SignedBatch> Await(Batch& batch);
  void WarnOfQuota(const absl::Status& refusal);
  absl::Status DeliverOldest();
  void Adapt(const Batch& batch, const SignedBatch& reply);

  Client& client_;
  SignOptions options_;
  Sink sink_;
  Hasher hasher_;
  std::function<bool(Algorithm, ByteView digest, ByteView signature)> verifies_;
  std::function<absl::Status()> after_batch_;
  absl::Status status_;
  Batch open_;
  std::deque<Batch> in_flight_;
  size_t batch_items_;
  size_t window_ = 1;  // Batches in flight. It stays 1 until the first reply names the version.
  bool has_begun_ = false;  // Whether that reply has come.
  bool has_warned_of_quota_ = false;
  bool asks_for_active_ = false;
};

}  // namespace rnsign
