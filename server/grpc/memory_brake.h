// `Connections` bounds what open calls hold. This keeps the process close to that bound, as memory
// that nothing holds any more is not free at once: gRPC takes its time over calls that have ended,
// and the allocator keeps each thread's blocks for that thread.
#pragma once

#include <grpcpp/server_context.h>

#include <atomic>

#include "core/mutex.h"
#include "server/transport/connections.h"

namespace rnsign::server {

// Safe to use from many threads. It counts gRPC's calls by making their contexts.
class MemoryBrake final : public grpc::ContextAllocator {
 public:
  explicit MemoryBrake(std::shared_ptr<const Connections> connections);

  // Call it before taking in more input. False while gRPC is behind.
  bool MayRead();

  grpc::CallbackServerContext* NewCallbackServerContext() override;
  grpc::GenericCallbackServerContext* NewGenericCallbackServerContext() override;
  void Release(grpc::CallbackServerContext* context) override;
  void Release(grpc::GenericCallbackServerContext* context) override;

 private:
  bool IsBehind(Time now) RNSIGN_REQUIRES(mutex_);
  void ReturnFreeMemory(Time now) RNSIGN_REQUIRES(mutex_);

  const std::shared_ptr<const Connections> connections_;
  std::atomic<size_t> live_calls_ = 0;
  const size_t unremarkable_bytes_;  // Resident.

  Mutex mutex_;
  // Ended calls that the server itself keeps, as while their audit lines wait for a slow disk.
  size_t kept_calls_ RNSIGN_GUARDED_BY(mutex_) = 0;
  size_t last_ended_calls_ RNSIGN_GUARDED_BY(mutex_) = 0;
  Time last_change_ RNSIGN_GUARDED_BY(mutex_);
  Time next_look_ RNSIGN_GUARDED_BY(mutex_);
  size_t bytes_after_trim_ RNSIGN_GUARDED_BY(mutex_) = 0;
};

}  // namespace rnsign::server
