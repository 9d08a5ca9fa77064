// A call of SignStream.
#pragma once

#include <deque>
#include <map>

#include "core/mutex.h"
#include "server/grpc/call.h"

namespace rnsign::server {

class StreamCall final : public Reactor, private OpenStream {
 public:
  explicit StreamCall(const NewCall& call);

 private:
  // A batch counts until its reply is sent, so a client that stops reading stops being read.
  static constexpr size_t kMaxOpenBatches = 8;

  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override;
  void Retire() override;

  void Submit(uint64_t number, grpc::ByteBuffer& bytes);
  void OnSigned(uint64_t number, grpc::ByteBuffer& reply);  // Takes the reply.
  void Break();
  // Starts whatever can start. gRPC runs no reaction inside these calls.
  void Advance() RNSIGN_REQUIRES(mutex_);

  const ServerState state_;
  const std::shared_ptr<Connection> connection_;
  const Time deadline_;
  std::optional<OpenCalls::StreamHandle> handle_;  // None if the stream was refused.
  grpc::ByteBuffer request_;                       // gRPC's while `reading_`.

  Mutex mutex_;  // `OpenCalls` and the gate are never called under it.
  std::map<uint64_t, Signer::Ticket> signing_ RNSIGN_GUARDED_BY(mutex_);
  std::deque<grpc::ByteBuffer> replies_ RNSIGN_GUARDED_BY(mutex_);  // Front: gRPC's if `writing_`.
  uint64_t batches_read_ RNSIGN_GUARDED_BY(mutex_) = 0;
  bool reading_ RNSIGN_GUARDED_BY(mutex_) = false;
  bool writing_ RNSIGN_GUARDED_BY(mutex_) = false;
  bool finished_ RNSIGN_GUARDED_BY(mutex_) = false;
  bool input_ended_ RNSIGN_GUARDED_BY(mutex_) = false;
  bool retiring_ RNSIGN_GUARDED_BY(mutex_) = false;
  bool broken_ RNSIGN_GUARDED_BY(mutex_) = false;
};

}  // namespace rnsign::server
