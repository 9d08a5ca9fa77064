// The sockets that listen at one address. A name may stand for several, which share a port.
#pragma once

#include <string>
#include <vector>

#include "core/status.h"

struct sockaddr;

namespace rnsign::server {

// They never block.
class ListeningSockets {
 public:
  // Needs: `CheckListenAddress` accepts the address.
  static absl::StatusOr<ListeningSockets> Open(const std::string& address);
  ListeningSockets(ListeningSockets&&) = default;
  ListeningSockets& operator=(ListeningSockets&&) = delete;
  ~ListeningSockets() { Close(); }

  // Also removes a Unix socket's file.
  void Close();

  const std::vector<int>& descriptors() const { return descriptors_; }
  // With the real port, if 0 was asked for.
  const std::string& address() const { return address_; }

 private:
  explicit ListeningSockets(std::string address) : address_(std::move(address)) {}

  absl::Status ListenOnPath();
  absl::Status ListenOnPort();
  // Gives 0, or an `errno`.
  int Listen(const sockaddr& address, unsigned size);

  std::string address_;
  std::vector<int> descriptors_;
};

}  // namespace rnsign::server
