// A call with one request and one reply.
#pragma once

#include "server/grpc/call.h"
#include "server/grpc/wire.h"

namespace rnsign::server {

// What to sign, and how to word the reply.
struct ParsedCall {
  SigningRequest signing;
  std::function<grpc::ByteBuffer(const SignedBatch&)> reply;
};

// As gRPC hands it to a method.
struct RawCall {
  Context* context;
  const grpc::ByteBuffer* request;
  grpc::ByteBuffer* reply;
};

class UnaryCall final : public grpc::ServerUnaryReactor, private OpenCall {
 public:
  // `read` is given the caller's keys and the request, and makes a `ParsedCall`.
  template <class Message, class Read>
  static UnaryCall* Sign(const ServerState& state, const RawCall& raw, const char* method,
                         Read read) {
    auto* call = new UnaryCall(state, raw);
    Request<Message> request = Take<Message>(raw);
    const Peer peer = PeerOf(*raw.context);
    ParsedCall parsed = read(state.gate.KeysFor(peer), request);
    parsed.signing.method = method;
    if (!request.error.ok()) parsed.signing.error = request.error;
    if (!call->handle_.ok()) parsed.signing.error = call->handle_.status();
    // gRPC calls `OnCancel` and `OnDone` only after the method has returned.
    call->ticket_ = state.gate.Submit(
        peer, parsed.signing, DeadlineOf(*raw.context),
        [call, reply = std::move(parsed.reply)](const absl::StatusOr<SignedBatch>& batch) {
          batch.ok() ? call->Answer(reply(*batch)) : call->Refuse(batch.status());
        });
    return call;
  }

  // For a method that only reads about keys.
  template <class Message, class Reply>
  static UnaryCall* LookUp(const ServerState& state, const RawCall& raw, const char* method,
                           absl::StatusOr<Reply> (*look)(const KeyView&, const Message&)) {
    auto* call = new UnaryCall(state, raw);
    const absl::StatusOr<Reply> reply = [&]() -> absl::StatusOr<Reply> {
      const Request<Message> request = Take<Message>(raw);
      RNSIGN_TRY(call->handle_.status());
      RNSIGN_TRY(request.error);
      return look(state.gate.KeysFor(PeerOf(*raw.context)), request.message);
    }();
    state.gate.metrics().CountCall(method, reply.status().code());
    reply.ok() ? call->Answer(Serialize(*reply)) : call->Refuse(reply.status());
    return call;
  }

 private:
  UnaryCall(const ServerState& state, const RawCall& raw)
      : state_(state), raw_(raw), handle_(state.open_calls.Enter(*this)) {}

  // gRPC would keep the request's bytes for as long as the call waits. It never reads them again.
  template <class Message>
  static Request<Message> Take(const RawCall& raw) {
    return Request<Message>(const_cast<grpc::ByteBuffer&>(*raw.request));
  }

  void Answer(grpc::ByteBuffer reply) {
    state_.open_calls.AddUnsent(*handle_, reply.Length());
    raw_.reply->Swap(&reply);
    Finish(grpc::Status::OK);
  }

  void Refuse(const absl::Status& status) { Finish(ToGrpc(status, *raw_.context)); }

  void Abort() override { raw_.context->TryCancel(); }
  void OnCancel() override { state_.gate.Cancel(ticket_); }
  void OnDone() override {
    if (handle_.ok()) state_.open_calls.Leave(*handle_);
    delete this;
  }

  const ServerState state_;
  const RawCall raw_;
  const absl::StatusOr<OpenCalls::Handle> handle_;
  Signer::Ticket ticket_;
};

}  // namespace rnsign::server
