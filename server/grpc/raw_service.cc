#include "server/grpc/raw_service.h"

#include <absl/strings/strip.h>
#include <grpcpp/impl/server_callback_handlers.h>

namespace rnsign::server {
namespace {

class OrphanedCall final : public Reactor {
 public:
  OrphanedCall() { Finish({grpc::UNAVAILABLE, "the connection is closed"}); }
  void OnDone() override { delete this; }
};

// See `MakeEndpoint`.
uint64_t ConnectionId(const Context& context) {
  uint64_t id = 0;
  return absl::SimpleAtoi(absl::StripPrefix(context.peer(), "unix:"), &id) ? id : 0;
}

}  // namespace

// As gRPC's generated services do it.
void RawService::AddStream(std::string_view method, std::function<Reactor*(Context&)> begin) {
  const int index = static_cast<int>(paths_.size());
  const std::string& path = paths_.emplace_back(absl::StrCat("/", name_, "/", method));
  AddMethod(new grpc::internal::RpcServiceMethod(
      path.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING, /*handler=*/nullptr));
  MarkMethodRawCallback(
      index, new grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(
                 [begin = std::move(begin)](Context* context) { return begin(*context); }));
}

void KeyService::Add(std::string_view method, std::function<Reactor*(const NewCall&)> begin) {
  AddStream(method,
            [this, label = absl::StrCat(prefix_, method),
             begin = std::move(begin)](Context& context) -> Reactor* {
              std::shared_ptr<Connection> connection = connections_.Find(ConnectionId(context));
              if (!connection) return new OrphanedCall;
              return begin({state_, label.c_str(), context, std::move(connection)});
            });
}

}  // namespace rnsign::server
