// Serves pages over plain HTTP, on one thread and a few descriptors, whatever its clients do.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/status.h"

namespace rnsign::server {

struct Page {
  std::string content_type;
  std::string body;
};

// It answers GET and HEAD, one request to a connection.
class HttpEndpoint {
 public:
  // Gives the page at a path, which comes undecoded and without its query, or nothing for a 404. It
  // runs on the endpoint's thread, and must not block.
  using Pages = std::function<std::optional<Page>(std::string_view path)>;

  // A further connection closes the oldest.
  static constexpr size_t kMaxConnections = 16;
  static constexpr uint32_t kMaxHeaderBytes = 16 << 10;
  // To send a request and read its reply.
  static constexpr std::chrono::milliseconds kConnectionTime{30'000};

  // Needs: `address` is HOST:PORT. An empty host means every IPv4 address.
  static absl::StatusOr<std::unique_ptr<HttpEndpoint>> Start(
      const std::string& address, Pages pages,
      std::chrono::milliseconds connection_time = kConnectionTime);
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
