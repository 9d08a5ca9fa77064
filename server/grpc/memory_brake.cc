#include "server/grpc/memory_brake.h"

#include <grpcpp/generic/async_generic_service.h>
#include <malloc.h>

#include <algorithm>
#include <utility>

#include "server/policy/metrics.h"

namespace rnsign::server {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxEndedCalls = 512;
// If none is freed for this long, waiting will not free them.
constexpr auto kStandstill = 250ms;

// Giving pages back and faulting them in again is slow, so it is not done under ordinary load.
constexpr size_t kOrdinaryGrowthBytes = size_t{512} << 20;
constexpr size_t kBytesBetweenTrims = size_t{16} << 20;
constexpr auto kLookInterval = 5ms;

}  // namespace

MemoryBrake::MemoryBrake(std::shared_ptr<const Connections> connections)
    : connections_(std::move(connections)),
      unremarkable_bytes_(ResidentBytes() + kOrdinaryGrowthBytes) {}

bool MemoryBrake::MayRead() {
  const MutexLock lock(mutex_);
  const Time now = std::chrono::steady_clock::now();
  ReturnFreeMemory(now);
  return !IsBehind(now);
}

bool MemoryBrake::IsBehind(Time now) {
  const size_t live = live_calls_;
  const size_t ended =
      live > kMaxEndedCalls ? live - std::min(live, connections_->totals().held[kCalls]) : 0;
  if (std::exchange(last_ended_calls_, ended) != ended) last_change_ = now;
  kept_calls_ = now - last_change_ > kStandstill ? ended : std::min(kept_calls_, ended);
  return ended > kept_calls_ + kMaxEndedCalls;
}

void MemoryBrake::ReturnFreeMemory(Time now) {
  if (now < next_look_) return;
  next_look_ = now + kLookInterval;
  if (ResidentBytes() < std::max(unremarkable_bytes_, bytes_after_trim_ + kBytesBetweenTrims))
    return;
  malloc_trim(0);
  bytes_after_trim_ = ResidentBytes();
}

grpc::CallbackServerContext* MemoryBrake::NewCallbackServerContext() {
  return NewGenericCallbackServerContext();
}

grpc::GenericCallbackServerContext* MemoryBrake::NewGenericCallbackServerContext() {
  ++live_calls_;
  return new grpc::GenericCallbackServerContext;
}

void MemoryBrake::Release(grpc::CallbackServerContext* context) {
  Release(static_cast<grpc::GenericCallbackServerContext*>(context));
}

void MemoryBrake::Release(grpc::GenericCallbackServerContext* context) {
  delete context;
  --live_calls_;
}

}  // namespace rnsign::server
