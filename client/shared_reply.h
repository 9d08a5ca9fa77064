// A request's reply, for any number of threads to wait for.
#pragma once

#include <future>

#include "client/client.h"
#include "signer/clock.h"

namespace rnsign {

class SharedReply {
 public:
  Client::Callback Receiver() const {
    return [promise = promise_](absl::StatusOr<SignedBatch> reply) {
      promise->set_value(std::move(reply));
    };
  }

  bool ArrivesBy(Time deadline) const {
    return deadline == kNever || future_.wait_until(deadline) == std::future_status::ready;
  }
  const absl::StatusOr<SignedBatch>& Get() const { return future_.get(); }

 private:
  using Promise = std::promise<absl::StatusOr<SignedBatch>>;

  std::shared_ptr<Promise> promise_ = std::make_shared<Promise>();
  std::shared_future<absl::StatusOr<SignedBatch>> future_ = promise_->get_future();
};

}  // namespace rnsign
