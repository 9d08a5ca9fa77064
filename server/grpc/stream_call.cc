#include "server/grpc/stream_call.h"

#include "server/grpc/messages.h"
#include "server/transport/charged_slice.h"

namespace rnsign::server {

StreamCall::StreamCall(const NewCall& call)
    : state_(call.state), connection_(call.connection), deadline_(DeadlineOf(call.context)) {
  const absl::StatusOr<uint64_t> caller = state_.gate.Admit(connection_->peer());
  const auto handle =
      caller.ok() ? state_.open_calls.EnterStream(*this, *caller, std::chrono::steady_clock::now())
                  : caller.status();
  MutexLock lock(mutex_);
  if (handle.ok()) {
    handle_ = *handle;
    Advance();
    return;
  }
  finished_ = true;
  lock.Unlock();
  state_.gate.Refuse(connection_->peer(), call.method, {}, handle.status(),
                     [this, &context = call.context](const absl::Status& status) {
                       Finish(ToGrpc(status, context));
                     });
}

void StreamCall::OnReadDone(bool ok) {
  grpc::ByteBuffer bytes;
  bytes.Swap(&request_);
  MutexLock lock(mutex_);
  reading_ = false;
  input_ended_ = !ok;
  const bool accepted = ok && !broken_ && !retiring_;
  const uint64_t number = batches_read_++;
  if (accepted) signing_[number] = {};
  Advance();  // The next batch is read and padded while this one is.
  lock.Unlock();
  if (accepted) Submit(number, bytes);
}

void StreamCall::Submit(uint64_t number, grpc::ByteBuffer& bytes) {
  Request<v1::SignBatchRequest> request(bytes);
  SigningRequest signing = ToSigningRequest(request);
  signing.method = "SignStream";
  if (!request.error.ok()) signing.error = request.error;
  if (signing.options.priority == Priority::kLatency)
    connection_->read_rests().NoteUrgentCall(Clock().Now());
  const Signer::Ticket ticket = state_.gate.Submit(
      connection_->peer(), signing, deadline_,
      [this, number, id = request.message.id()](const absl::StatusOr<SignedBatch>& batch) {
        grpc::ByteBuffer reply = ChargeReply(connection_, StreamReply(id, batch));
        OnSigned(number, reply);
      });
  MutexLock lock(mutex_);
  if (const auto entry = signing_.find(number); entry != signing_.end()) entry->second = ticket;
  const bool too_late = broken_;
  lock.Unlock();
  if (too_late) state_.gate.Cancel(ticket);
}

void StreamCall::OnSigned(uint64_t number, grpc::ByteBuffer& reply) {
  const MutexLock lock(mutex_);
  signing_.erase(number);
  replies_.emplace_back().Swap(&reply);
  Advance();
}

void StreamCall::OnWriteDone(bool ok) {
  if (!ok) Break();
  const MutexLock lock(mutex_);
  writing_ = false;
  replies_.pop_front();
  Advance();
}

void StreamCall::OnCancel() { Break(); }

void StreamCall::OnDone() {
  if (handle_) state_.open_calls.LeaveStream(*handle_);
  // The thread that called `Finish` may still hold the lock.
  {
    const MutexLock lock(mutex_);
  }
  delete this;
}

void StreamCall::Retire() {
  const MutexLock lock(mutex_);
  retiring_ = true;
  Advance();
}

void StreamCall::Break() {
  MutexLock lock(mutex_);
  broken_ = true;
  const auto abandoned = signing_;
  Advance();
  lock.Unlock();
  for (const auto& [number, ticket] : abandoned) state_.gate.Cancel(ticket);
}

void StreamCall::Advance() {
  if (finished_) return;
  const size_t open = signing_.size() + replies_.size();
  const bool wants_input = !input_ended_ && !retiring_ && !broken_;
  if (wants_input && !reading_ && open < kMaxOpenBatches) {
    reading_ = true;
    StartRead(&request_);
  }
  if (!broken_ && !writing_ && !replies_.empty()) {
    writing_ = true;
    StartWrite(&replies_.front());
  }
  finished_ = broken_ ? signing_.empty() && !writing_ : !wants_input && open == 0;
  if (!finished_) return;
  if (broken_) {
    Finish(grpc::Status::CANCELLED);
  } else if (input_ended_) {
    Finish(grpc::Status::OK);
  } else {
    Finish({grpc::UNAVAILABLE,
            "the stream is old, or the server is stopping; send the unanswered batches on a new "
            "stream"});
  }
}

}  // namespace rnsign::server
