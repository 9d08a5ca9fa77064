// The life of a signing call inside gRPC's callback API. A reactor deletes itself when gRPC is done
// with it, and every path through it ends in `Finish`.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <deque>
#include <map>
#include <mutex>

#include "server/messages.h"

namespace rnsign::server {

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

inline Time DeadlineOf(const grpc::CallbackServerContext& context) {
  const auto left = context.deadline() - std::chrono::system_clock::now();
  return left > std::chrono::years(1) ? kNever : std::chrono::steady_clock::now() + left;
}

class UnaryCall final : public grpc::ServerUnaryReactor {
 public:
  template <class Request, class Reply>
  UnaryCall(Signer& signer, Time deadline, const Request& request, Reply& reply) : signer_(signer) {
    // gRPC calls `OnCancel` and `OnDone` only after the method that made this reactor has returned.
    ticket_ = Submit(signer, request, deadline,
                     [this, &request, &reply](const absl::StatusOr<SignedBatch>& batch) {
                       Finish(ToGrpc(FillReply(request, batch, reply)));
                     });
  }

 private:
  void OnCancel() override { signer_.Cancel(ticket_); }
  void OnDone() override { delete this; }

  Signer& signer_;
  Signer::Ticket ticket_;
};

class StreamCall final
    : public grpc::ServerBidiReactor<v1::SignBatchRequest, v1::SignBatchResponse> {
 public:
  StreamCall(Signer& signer, Time deadline) : signer_(signer), deadline_(deadline) {
    Advance(Lock(mutex_));
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  // A batch counts until its reply is sent, so a client that stops reading stops being read.
  static constexpr size_t kMaxOpenBatches = 8;

  void OnReadDone(bool ok) override {
    Lock lock(mutex_);
    reading_ = false;
    input_ended_ = !ok;
    if (!ok || broken_) {
      Advance(std::move(lock));
      return;
    }
    const v1::SignBatchRequest request = std::move(request_);
    const uint64_t number = batches_read_++;
    signing_[number] = {};
    Advance(std::move(lock));  // The next batch is read and padded while this one is.

    const auto done = [this, number, id = request.id()](const absl::StatusOr<SignedBatch>& batch) {
      OnSigned(number, StreamReply(id, batch));
    };
    const Signer::Ticket ticket = Submit(signer_, request, deadline_, done);
    lock = Lock(mutex_);
    if (const auto entry = signing_.find(number); entry != signing_.end()) entry->second = ticket;
    const bool too_late = broken_;
    lock.unlock();
    if (too_late) signer_.Cancel(ticket);
  }

  void OnSigned(uint64_t number, v1::SignBatchResponse reply) {
    Lock lock(mutex_);
    signing_.erase(number);
    replies_.push_back(std::move(reply));
    Advance(std::move(lock));
  }

  void OnWriteDone(bool ok) override {
    if (!ok) Break();
    Lock lock(mutex_);
    writing_ = false;
    replies_.pop_front();
    Advance(std::move(lock));
  }

  void OnCancel() override {
    Break();
    Advance(Lock(mutex_));
  }

  void OnDone() override { delete this; }

  void Break() {
    Lock lock(mutex_);
    broken_ = true;
    const auto abandoned = signing_;
    lock.unlock();
    for (const auto& [number, ticket] : abandoned) signer_.Cancel(ticket);
  }

  // Starts whatever can start. It does so after unlocking, and in an order that never touches the
  // reactor once the last operation could have ended it.
  void Advance(Lock lock) {
    const size_t open = signing_.size() + replies_.size();
    const bool read = !reading_ && !input_ended_ && !broken_ && open < kMaxOpenBatches;
    const bool write = !writing_ && !broken_ && !replies_.empty();
    const bool drained =
        broken_ ? signing_.empty() && !writing_ && !reading_ : input_ended_ && open == 0;
    const bool finish = drained && !std::exchange(finished_, true);
    const v1::SignBatchResponse* reply = write ? &replies_.front() : nullptr;
    const grpc::Status status = broken_ ? grpc::Status::CANCELLED : grpc::Status::OK;
    reading_ |= read;
    writing_ |= write;
    lock.unlock();
    if (read) StartRead(&request_);
    if (write) StartWrite(reply);
    if (finish) Finish(status);
  }

  Signer& signer_;
  const Time deadline_;
  v1::SignBatchRequest request_;  // gRPC's while `reading_`.

  std::mutex mutex_;  // Guards all that follows.
  std::map<uint64_t, Signer::Ticket> signing_;
  std::deque<v1::SignBatchResponse> replies_;  // The front is gRPC's while `writing_`.
  uint64_t batches_read_ = 0;
  bool reading_ = false, writing_ = false, input_ended_ = false, broken_ = false, finished_ = false;
};

}  // namespace rnsign::server
