// A call with one request and one reply.
#pragma once

#include "server/grpc/call.h"
#include "server/grpc/wire.h"

namespace rnsign::server {

// What to sign, and how to word the reply.
struct Exchange {
  Order order;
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
  // `read` is given the caller's keys and the request, and makes an `Exchange`.
  template <class Message, class Read>
  static UnaryCall* Sign(const Desk& desk, const RawCall& raw, const char* method, Read read) {
    auto* call = new UnaryCall(desk, raw);
    Request<Message> request = Take<Message>(raw);
    const Peer peer = PeerOf(*raw.context);
    Exchange exchange = read(desk.gate.KeysFor(peer), request);
    exchange.order.method = method;
    if (!request.flaw.ok()) exchange.order.flaw = request.flaw;
    if (!call->place_.ok()) exchange.order.flaw = call->place_.status();
    // gRPC calls `OnCancel` and `OnDone` only after the method has returned.
    call->ticket_ = desk.gate.Submit(
        peer, exchange.order, DeadlineOf(*raw.context),
        [call, reply = std::move(exchange.reply)](const absl::StatusOr<SignedBatch>& batch) {
          batch.ok() ? call->Answer(reply(*batch)) : call->Refuse(batch.status());
        });
    return call;
  }

  // For a method that only reads about keys.
  template <class Message, class Reply>
  static UnaryCall* LookUp(const Desk& desk, const RawCall& raw, const char* method,
                           absl::StatusOr<Reply> (*look)(const KeyView&, const Message&)) {
    auto* call = new UnaryCall(desk, raw);
    const absl::StatusOr<Reply> reply = [&]() -> absl::StatusOr<Reply> {
      const Request<Message> request = Take<Message>(raw);
      RNSIGN_TRY(call->place_.status());
      RNSIGN_TRY(request.flaw);
      return look(desk.gate.KeysFor(PeerOf(*raw.context)), request.message);
    }();
    desk.gate.metrics().CountCall(method, reply.status().code());
    reply.ok() ? call->Answer(Serialize(*reply)) : call->Refuse(reply.status());
    return call;
  }

 private:
  UnaryCall(const Desk& desk, const RawCall& raw)
      : desk_(desk), raw_(raw), place_(desk.roster.Enter(*this)) {}

  // gRPC would keep the request's bytes for as long as the call waits. It never reads them again.
  template <class Message>
  static Request<Message> Take(const RawCall& raw) {
    return Request<Message>(const_cast<grpc::ByteBuffer&>(*raw.request));
  }

  void Answer(grpc::ByteBuffer reply) {
    desk_.roster.AddUnsent(*place_, reply.Length());
    raw_.reply->Swap(&reply);
    Finish(grpc::Status::OK);
  }

  void Refuse(const absl::Status& status) { Finish(ToGrpc(status, *raw_.context)); }

  void Abort() override { raw_.context->TryCancel(); }
  void OnCancel() override { desk_.gate.Cancel(ticket_); }
  void OnDone() override {
    if (place_.ok()) desk_.roster.Leave(*place_);
    delete this;
  }

  const Desk desk_;
  const RawCall raw_;
  const absl::StatusOr<Roster::Place> place_;
  Signer::Ticket ticket_;
};

}  // namespace rnsign::server
