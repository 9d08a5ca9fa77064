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

// What a caller with no grant gets, before its request is read.
enum class Ungranted : uint8_t { kRefused, kEmptyList };

class UnaryCall final : public Reactor, private ReadSlots::Reader {
 public:
  // These two give a method for `KeyService::Add`. `parse` is given the caller's keys and the
  // request, and makes a `ParsedCall`.
  template <class Message, class Parse>
  static auto Signing(Parse parse) {
    return Method(Ungranted::kRefused, [parse](UnaryCall& call) {
      Request<Message> request(call.request_);
      ParsedCall parsed = parse(call.Keys(), request);
      if (!request.error.ok()) parsed.signing.error = request.error;
      call.Submit(std::move(parsed));
    });
  }

  // For a method that only reads about keys.
  template <class Message, class Reply>
  static auto LookUp(absl::StatusOr<Reply> (*look)(const KeyView&, const Message&),
                     Ungranted ungranted = Ungranted::kRefused) {
    return Method(ungranted, [look](UnaryCall& call) {
      const Request<Message> request(call.request_);
      const KeyView keys = call.Keys();
      const absl::Status error = call.entry_.ok() ? request.error : call.entry_;
      const absl::StatusOr<Reply> reply = error.ok() ? look(keys, request.message) : error;
      reply.ok() ? call.AnswerLookUp(Serialize(*reply))
                 : call.Refuse(reply.status(), keys.sought());
    });
  }

 private:
  using Handle = std::function<void(UnaryCall&)>;

  // The method outlives its calls.
  static std::function<Reactor*(const NewCall&)> Method(Ungranted ungranted, Handle handle);
  UnaryCall(NewCall call, Ungranted ungranted, const Handle& handle);

  void Read() override { StartRead(&request_); }
  void OnReadDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override;

  KeyView Keys() const { return call_.state.gate.KeysFor(call_.connection->peer()); }
  void Submit(ParsedCall parsed);
  void AnswerLookUp(const grpc::ByteBuffer& reply);
  void Answer(const grpc::ByteBuffer& reply);
  void Refuse(const absl::Status& refusal, std::string_view key = {});
  void Fail(const absl::Status& status);

  const NewCall call_;
  const Handle& handle_;
  grpc::ByteBuffer request_, reply_;
  absl::Status entry_ = absl::CancelledError();  // OK once it is one of the open calls.

  Mutex mutex_;
  Signer::Ticket ticket_ RNSIGN_GUARDED_BY(mutex_);
  bool is_cancelled_ RNSIGN_GUARDED_BY(mutex_) = false;
};

}  // namespace rnsign::server
