// Serves pages over plain HTTP, on one thread and a few descriptors, whatever its clients do.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/status.h"

namespace rnsign::server {

struct Page {
  std::string content_type;
  std::string body;
  // For how long it may be cached. With this it gets an ETag, and a 304 for a client that has it.
  std::optional<std::chrono::seconds> max_age;
};

struct HttpLimits {
  size_t connections = 16;                            // A further one closes the oldest.
  std::chrono::milliseconds connection_time{30'000};  // To send a request and read its reply.
  // Whether a connection stays with the kernel, for about as long, until its request begins.
  // Clients that connect in a crowd then do not close each other's connections.
  bool awaits_request = false;
};

// It answers GET and HEAD, one request to a connection.
class HttpEndpoint {
 public:
  // Gives the page at a path, which comes as its decoded segments, or nothing for a 404. It
  // runs on the endpoint's thread, and must not block.
  using Pages = std::function<std::optional<Page>(const std::vector<std::string>& path)>;

  static constexpr uint32_t kMaxHeaderBytes = 16 << 10;

  // Needs: `address` is HOST:PORT. An empty host means every IPv4 address.
  static absl::StatusOr<std::unique_ptr<HttpEndpoint>> Start(const std::string& address,
                                                             Pages pages, HttpLimits limits = {});
  // Closes all connections, and waits for none.
  ~HttpEndpoint();

  // It has the real port, if 0 was asked for.
  const std::string& address() const;

 private:
  class Acceptor;

  explicit HttpEndpoint(std::unique_ptr<Acceptor> acceptor);

  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace rnsign::server
