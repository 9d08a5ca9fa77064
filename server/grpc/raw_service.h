// gRPC services whose methods take and give bytes. gRPC would read a unary method's request before
// the server could see who sent it, so all are registered as streams. On the wire that is the same.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <list>

#include "server/grpc/call.h"

namespace rnsign::server {

class RawService : public grpc::Service {
 public:
  const std::string& name() const { return name_; }

 protected:
  explicit RawService(std::string_view name) : name_(name) {}

  void AddStream(std::string_view method, std::function<Reactor*(Context&)> begin);

 private:
  const std::string name_;
  std::list<std::string> paths_;  // gRPC points into them.
};

// One whose calls lead to the keys, and so must know their callers.
class KeyService final : public RawService {
 public:
  // Metrics and the audit log name a method with `prefix` before it.
  KeyService(std::string_view name, std::string_view prefix, const ServerState& state,
             const Connections& connections)
      : RawService(name), prefix_(prefix), state_(state), connections_(connections) {}

  void Add(std::string_view method, std::function<Reactor*(const NewCall&)> begin);

 private:
  const std::string prefix_;
  const ServerState state_;
  const Connections& connections_;
};

}  // namespace rnsign::server
