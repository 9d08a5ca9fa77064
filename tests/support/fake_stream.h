// Stands in for gRPC and a client under one `StreamCall`. gRPC is built without ThreadSanitizer,
// which would not see its locks and would report races that are none.
#pragma once

#include <future>
#include <thread>

#include "rnsign/v1/signer.pb.h"
#include "server/grpc/stream_call.h"
#include "server/grpc/wire.h"

namespace rnsign::testing {

// Each reaction runs on a new thread, so that little but the call's own lock orders them.
class FakeStream final
    : public grpc::ServerCallbackReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  // What the client does besides sending its requests.
  enum class Ending : uint8_t { kCloses, kStaysOpen, kCancelsAtFirstReply };

  FakeStream(const server::ServerState& state, std::shared_ptr<server::Connection> connection,
             std::vector<v1::SignBatchRequest> requests, Ending ending)
      : requests_(std::move(requests)),
        ending_(ending),
        call_(new server::StreamCall({state, "SignStream", context_, std::move(connection)})) {}
  ~FakeStream() override { done_.wait(); }

  // What gRPC does once the method has returned. Call it once.
  void Start() {
    BindReactor(call_);
    Release();
  }

  // These two wait for the call to end.
  grpc::StatusCode code() const { return done_.get(); }
  const std::vector<v1::SignBatchResponse>& replies() const {
    done_.wait();
    return replies_;
  }

  void AwaitFirstReply() const { has_reply_.wait(false); }

 private:
  void Read(grpc::ByteBuffer* target) override {
    React([this, target] {
      const bool has_more = sent_ < requests_.size();
      if (has_more) {
        grpc::ByteBuffer request = server::Serialize(requests_[sent_++]);
        target->Swap(&request);
      } else if (ending_ != Ending::kCloses) {
        finished_.wait(false);
      }
      call_->OnReadDone(has_more);
    });
  }

  void Write(const grpc::ByteBuffer* reply, grpc::WriteOptions /*options*/) override {
    React([this, reply] {
      grpc::Slice bytes;
      RNSIGN_CHECK(reply->DumpToSingleSlice(&bytes).ok());
      RNSIGN_CHECK(replies_.emplace_back().ParseFromString(AsText({bytes.begin(), bytes.size()})));
      if (replies_.size() == 1) {
        if (ending_ == Ending::kCancelsAtFirstReply) React([this] { call_->OnCancel(); });
        has_reply_ = true;
        has_reply_.notify_all();
      }
      call_->OnWriteDone(true);
    });
  }

  void Finish(grpc::Status status) override {
    code_ = status.error_code();
    RNSIGN_CHECK(!finished_.exchange(true));
    finished_.notify_all();
    std::thread([this] { Release(); }).detach();
  }

  void React(std::function<void()> reaction) {
    holds_.fetch_add(1, std::memory_order_relaxed);
    std::thread([this, reaction = std::move(reaction)] {
      reaction();
      Release();
    }).detach();
  }

  void Release() {
    if (--holds_ > 0) return;
    call_->OnDone();
    std::promise(std::move(outcome_)).set_value(code_);  // The stream may be gone right after.
  }

  // `StreamCall` needs none of these.
  void SendInitialMetadata() override { std::abort(); }
  void WriteAndFinish(const grpc::ByteBuffer* /*reply*/, grpc::WriteOptions /*options*/,
                      grpc::Status /*status*/) override {
    std::abort();
  }
  grpc::internal::ServerReactor* reactor() override { return call_; }
  grpc_call* call() override { return nullptr; }
  void CallOnDone() override { std::abort(); }

  const std::vector<v1::SignBatchRequest> requests_;
  const Ending ending_;
  size_t sent_ = 0;
  std::vector<v1::SignBatchResponse> replies_;
  grpc::StatusCode code_ = grpc::UNKNOWN;
  std::atomic<bool> has_reply_ = false, finished_ = false;
  std::atomic<int> holds_ = 2;  // One for `Start`, one for `Finish`, and one for each reaction.
  std::promise<grpc::StatusCode> outcome_;
  const std::shared_future<grpc::StatusCode> done_ = outcome_.get_future();
  server::Context context_;
  grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* const call_;
};

}  // namespace rnsign::testing
