// Serves a `Signer` over gRPC, with health and reflection.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "signer/signer.h"

namespace rnsign::server {

class Server {
 public:
  // The signer must outlive the server.
  static absl::StatusOr<std::unique_ptr<Server>> Start(Signer& signer, const std::string& address);
  ~Server();

  // With the real port, if 0 was asked for.
  const std::string& address() const { return address_; }

  // Refuses new calls, and cancels those that are still open after `grace`.
  void Shutdown(std::chrono::milliseconds grace);

 private:
  struct Parts;

  Server(std::unique_ptr<Parts> parts, std::string address);

  std::unique_ptr<Parts> parts_;
  std::string address_;
};

}  // namespace rnsign::server
