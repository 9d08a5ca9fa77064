#include "server/grpc/unary_call.h"

#include "server/transport/charged_slice.h"

namespace rnsign::server {

std::function<Reactor*(const NewCall&)> UnaryCall::Method(Ungranted ungranted, Handle handle) {
  return [ungranted, handle = std::move(handle)](const NewCall& call) {
    return new UnaryCall(call, ungranted, handle);
  };
}

UnaryCall::UnaryCall(NewCall call, Ungranted ungranted, const Handle& handle)
    : call_(std::move(call)), handle_(handle) {
  const absl::Status admission = call_.state.gate.Admit(call_.connection->peer()).status();
  if (admission.ok()) {
    call_.connection->read_slots().Await(*this);
  } else if (ungranted == Ungranted::kEmptyList) {
    const grpc::Slice no_fields;
    AnswerLookUp({&no_fields, 1});
  } else {
    Refuse(admission);
  }
}

void UnaryCall::OnReadDone(bool ok) {
  if (ok) {
    entry_ = call_.state.open_calls.Enter();
    handle_(*this);
  } else {  // Unless the client ended its stream too soon, gRPC has given it another status.
    Finish({grpc::INTERNAL, "the call has no request"});
  }
  call_.connection->read_slots().Release();
}

void UnaryCall::OnCancel() {
  if (call_.connection->read_slots().Withdraw(*this)) Finish(grpc::Status::CANCELLED);
  MutexLock lock(mutex_);
  is_cancelled_ = true;
  const Signer::Ticket ticket = ticket_;
  lock.Unlock();
  call_.state.gate.Cancel(ticket);
}

void UnaryCall::OnDone() {
  if (entry_.ok()) call_.state.open_calls.Leave();
  delete this;
}

void UnaryCall::Submit(ParsedCall parsed) {
  parsed.signing.method = call_.method;
  if (!entry_.ok()) parsed.signing.error = entry_;
  if (parsed.signing.options.priority == Priority::kLatency)
    call_.connection->read_rests().NoteUrgentCall(Clock().Now());
  // gRPC calls `OnDone` only after `OnReadDone` has returned.
  const Signer::Ticket ticket = call_.state.gate.Submit(
      call_.connection->peer(), parsed.signing, DeadlineOf(call_.context),
      [this, reply = std::move(parsed.reply)](const absl::StatusOr<SignedBatch>& batch) {
        batch.ok() ? Answer(reply(*batch)) : Fail(batch.status());
      });
  MutexLock lock(mutex_);
  ticket_ = ticket;
  const bool too_late = is_cancelled_;
  lock.Unlock();
  if (too_late) call_.state.gate.Cancel(ticket);
}

void UnaryCall::AnswerLookUp(const grpc::ByteBuffer& reply) {
  call_.state.gate.metrics().CountCall(call_.method, std::string(Keys().caller().grant_name()),
                                       absl::StatusCode::kOk);
  Answer(reply);
}

void UnaryCall::Answer(const grpc::ByteBuffer& reply) {
  reply_ = ChargeReply(call_.connection, reply);
  StartWriteAndFinish(&reply_, {}, grpc::Status::OK);
}

void UnaryCall::Fail(const absl::Status& status) {
  if (const auto hint = RetryHint(status))
    call_.connection->read_rests().NoteRefusal(Clock().Now(), *hint);
  Finish(ToGrpc(status, call_.context));
}

void UnaryCall::Refuse(const absl::Status& refusal, std::string_view key) {
  call_.state.gate.Refuse(call_.connection->peer(), call_.method, key, refusal,
                          std::bind_front(&UnaryCall::Fail, this));
}

}  // namespace rnsign::server
