#include "server/transport/charged_slice.h"

#include "core/status.h"

namespace rnsign::server {
namespace {

// The records of a slice, here and in gRPC.
constexpr size_t kSliceBytes = 256;

class Charged {
 public:
  static grpc_slice Wrap(std::shared_ptr<Connection> connection, grpc::Slice bytes,
                         Resource resource, size_t overhead) {
    auto* charged = new Charged(std::move(connection), std::move(bytes), resource, overhead);
    return grpc_slice_new_with_user_data(
        const_cast<uint8_t*>(charged->bytes_.begin()), charged->bytes_.size(),
        [](void* self) { delete static_cast<Charged*>(self); }, charged);
  }

 private:
  Charged(std::shared_ptr<Connection> connection, grpc::Slice bytes, Resource resource,
          size_t overhead)
      : connection_(std::move(connection)),
        bytes_(std::move(bytes)),
        resource_(resource),
        amount_(bytes_.size() + kSliceBytes + overhead) {
    if (resource_ == kReplyBytes) connection_->Charge(kReplies, 1);
    connection_->Charge(resource_, amount_);
  }

  ~Charged() {
    connection_->Refund(resource_, amount_);
    if (resource_ == kReplyBytes) connection_->Refund(kReplies, 1);
  }

  const std::shared_ptr<Connection> connection_;
  const grpc::Slice bytes_;
  const Resource resource_;
  const size_t amount_;
};

}  // namespace

grpc_slice ChargeReceived(std::shared_ptr<Connection> connection, ByteView bytes, size_t overhead) {
  return Charged::Wrap(std::move(connection), {bytes.data(), bytes.size()}, kCallBytes, overhead);
}

grpc::ByteBuffer ChargeReply(std::shared_ptr<Connection> connection,
                             const grpc::ByteBuffer& reply) {
  grpc::Slice bytes;
  RNSIGN_CHECK(reply.TrySingleSlice(&bytes).ok());
  const grpc::Slice charged(Charged::Wrap(std::move(connection), std::move(bytes), kReplyBytes, 0),
                            grpc::Slice::STEAL_REF);
  return {&charged, 1};
}

}  // namespace rnsign::server
