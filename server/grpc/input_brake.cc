#include "server/grpc/input_brake.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/support/server_interceptor.h>
#include <malloc.h>

#include <algorithm>
#include <utility>

#include "server/policy/metrics.h"

namespace rnsign::server {
namespace {

using namespace std::chrono_literals;

// In calls. Once on, the brake stays on until nearly all of the backlog has gone.
constexpr size_t kBacklogForOn = 512;
constexpr size_t kBacklogForOff = 8;
// A backlog that stays the same for this long is not waiting for gRPC.
constexpr auto kStandstill = 100ms;

// Giving pages back and faulting them in again is slow, so it is not done under ordinary load.
constexpr size_t kOrdinaryGrowthBytes = size_t{512} << 20;
constexpr size_t kBytesBetweenTrims = size_t{16} << 20;
constexpr auto kLookInterval = 5ms;

}  // namespace

// gRPC asks it for an interceptor as each call begins, whatever the method.
class InputBrake::BeginningWatcher final
    : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit BeginningWatcher(InputBrake& brake) : brake_(brake) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* call) override {
    const MutexLock lock(brake_.mutex_);
    brake_.not_begun_.erase(call->server_context());
    return nullptr;
  }

 private:
  InputBrake& brake_;
};

InputBrake::InputBrake(std::shared_ptr<const Connections> connections)
    : connections_(std::move(connections)),
      unremarkable_bytes_(ResidentBytes() + kOrdinaryGrowthBytes) {}

InputBrake& InputBrake::AddTo(grpc::ServerBuilder& builder,
                              std::shared_ptr<const Connections> connections) {
  std::unique_ptr<InputBrake> owned(new InputBrake(std::move(connections)));
  InputBrake& brake = *owned;
  builder.SetContextAllocator(std::move(owned));
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> watchers;
  watchers.push_back(std::make_unique<BeginningWatcher>(brake));
  builder.experimental().SetInterceptorCreators(std::move(watchers));
  return brake;
}

bool InputBrake::MayRead() {
  const Time now = std::chrono::steady_clock::now();
  ReturnFreeMemory(now);
  const MutexLock lock(mutex_);
  const size_t backlog = Backlog();
  if (std::exchange(last_backlog_, backlog) != backlog) last_change_ = now;
  kept_calls_ = now - last_change_ > kStandstill ? backlog : std::min(kept_calls_, backlog);
  is_on_ = backlog > kept_calls_ + (is_on_ ? kBacklogForOff : kBacklogForOn);
  return !is_on_;
}

size_t InputBrake::Backlog() const {
  const size_t open_calls = connections_->totals().held[kCalls];
  return not_begun_.size() + live_calls_ - std::min(live_calls_, open_calls);
}

void InputBrake::ReturnFreeMemory(Time now) {
  const MutexLock lock(trim_mutex_);
  if (now < next_look_) return;
  next_look_ = now + kLookInterval;
  if (ResidentBytes() < std::max(unremarkable_bytes_, bytes_after_trim_ + kBytesBetweenTrims))
    return;
  malloc_trim(0);
  bytes_after_trim_ = ResidentBytes();
}

grpc::CallbackServerContext* InputBrake::NewCallbackServerContext() {
  return NewGenericCallbackServerContext();
}

grpc::GenericCallbackServerContext* InputBrake::NewGenericCallbackServerContext() {
  auto* context = new grpc::GenericCallbackServerContext;
  const MutexLock lock(mutex_);
  ++live_calls_;
  not_begun_.insert(context);
  return context;
}

void InputBrake::Release(grpc::CallbackServerContext* context) {
  Release(static_cast<grpc::GenericCallbackServerContext*>(context));
}

void InputBrake::Release(grpc::GenericCallbackServerContext* context) {
  const std::unique_ptr<grpc::GenericCallbackServerContext> owned(context);
  const MutexLock lock(mutex_);
  --live_calls_;
  not_begun_.erase(context);
}

}  // namespace rnsign::server
