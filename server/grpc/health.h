// gRPC's standard health service. gRPC's own would keep a check hidden from the server, and from
// `InputBrake`, until its request had arrived.
#pragma once

#include <map>
#include <set>

#include "core/mutex.h"
#include "server/grpc/raw_service.h"

namespace rnsign::server {

// Safe to use from many threads.
class HealthService final : public RawService {
 public:
  HealthService();

  void Set(const std::string& service, bool serving);

 private:
  class Call;

  Mutex mutex_;
  std::map<std::string, bool> serving_ RNSIGN_GUARDED_BY(mutex_);
  std::set<Call*> watches_ RNSIGN_GUARDED_BY(mutex_);
};

}  // namespace rnsign::server
