// Holds input back while gRPC is behind with its own work, which is to begin calls and to free
// those that have ended. Its threads do not take that work in order, so under a flood one call
// could wait for as long as others keep coming. And `Connections` bounds only what open calls
// hold: memory that nothing holds any more is not free until gRPC and the allocator let it go.
#pragma once

#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>

#include <unordered_set>

#include "core/mutex.h"
#include "server/transport/connections.h"

namespace rnsign::server {

// Safe to use from many threads. It follows gRPC's calls by making their contexts.
class InputBrake final : public grpc::ContextAllocator {
 public:
  // The server that is built will own it.
  static InputBrake& AddTo(grpc::ServerBuilder& builder,
                           std::shared_ptr<const Connections> connections);

  // Call it before taking in more input.
  bool MayRead();

  grpc::CallbackServerContext* NewCallbackServerContext() override;
  grpc::GenericCallbackServerContext* NewGenericCallbackServerContext() override;
  void Release(grpc::CallbackServerContext* context) override;
  void Release(grpc::GenericCallbackServerContext* context) override;

 private:
  class BeginningWatcher;

  explicit InputBrake(std::shared_ptr<const Connections> connections);

  size_t Backlog() const RNSIGN_REQUIRES(mutex_);
  void ReturnFreeMemory(Time now);

  const std::shared_ptr<const Connections> connections_;
  const size_t unremarkable_bytes_;  // Resident.

  Mutex mutex_;
  size_t live_calls_ RNSIGN_GUARDED_BY(mutex_) = 0;
  std::unordered_set<const grpc::ServerContextBase*> not_begun_ RNSIGN_GUARDED_BY(mutex_);
  // Of the backlog, ended calls that the server itself keeps, as while they wait for a slow disk.
  size_t kept_calls_ RNSIGN_GUARDED_BY(mutex_) = 0;
  size_t last_backlog_ RNSIGN_GUARDED_BY(mutex_) = 0;
  Time last_change_ RNSIGN_GUARDED_BY(mutex_);
  bool is_on_ RNSIGN_GUARDED_BY(mutex_) = false;

  Mutex trim_mutex_;
  Time next_look_ RNSIGN_GUARDED_BY(trim_mutex_);
  size_t bytes_after_trim_ RNSIGN_GUARDED_BY(trim_mutex_) = 0;
};

}  // namespace rnsign::server
