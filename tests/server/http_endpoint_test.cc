#include "server/http_endpoint.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <deque>

#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

using server::HttpEndpoint;

std::optional<server::Page> TwoPages(const std::vector<std::string>& path) {
  if (path.at(0) == "small") return server::Page{"application/json", "{}"};
  if (path.at(0) == "huge") return server::Page{"text/plain", std::string(size_t{32} << 20, 'x')};
  return std::nullopt;
}

class HttpClient {
 public:
  explicit HttpClient(const HttpEndpoint& endpoint, std::string_view request = "") {
    const std::string& address = endpoint.address();
    const sockaddr_in target{.sin_family = AF_INET,
                             .sin_port = htons(std::stoi(address.substr(address.rfind(':') + 1))),
                             .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const timeval patience{.tv_sec = 20};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    REQUIRE(connect(socket_, reinterpret_cast<const sockaddr*>(&target), sizeof target) == 0);
    Send(request);
  }
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient() { close(socket_); }

  void Send(std::string_view text) const { send(socket_, text.data(), text.size(), MSG_NOSIGNAL); }

  std::string ReadUntilClosed() const {
    std::string text;
    std::array<char, 4096> part{};
    ssize_t bytes = 0;
    while ((bytes = read(socket_, part.data(), part.size())) > 0) text.append(part.data(), bytes);
    REQUIRE((bytes == 0 || errno == ECONNRESET));
    return text;
  }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

constexpr std::string_view kGetSmall = "GET /small?a=b HTTP/1.1\r\n\r\n";

TEST_CASE("An endpoint serves its pages, and refuses all else", "[server][http]") {
  const auto endpoint = Must(HttpEndpoint::Start("localhost:0", TwoPages));
  const auto ask = [&](std::string_view text) {
    return HttpClient(*endpoint, text).ReadUntilClosed();
  };
  const std::string page = ask(kGetSmall);
  CHECK(page.starts_with("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"));
  CHECK(page.ends_with("Content-Length: 2\r\n\r\n{}"));
  CHECK(ask("HEAD /small HTTP/1.0\r\n\r\n") + "{}" == page);
  CHECK(ask("GET /other HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404"));
  CHECK(ask("POST /small HTTP/1.1\r\nContent-Length: 9\r\n\r\n").starts_with("HTTP/1.1 405"));
  CHECK(ask("\x16\x03\x01 not HTTP\r\n\r\n").starts_with("HTTP/1.1 400"));
  const std::string padding(2 * HttpEndpoint::kMaxHeaderBytes, 'x');
  CHECK(ask("GET /small HTTP/1.1\r\nX: " + padding + "\r\n\r\n").starts_with("HTTP/1.1 400"));
  CHECK(Mentions(HttpEndpoint::Start(endpoint->address(), TwoPages).status(), "in use"));
}

TEST_CASE("The oldest connection makes way, and none delays the endpoint's end", "[server][http]") {
  auto endpoint = Must(
      HttpEndpoint::Start("127.0.0.1:0", TwoPages, {.connection_time = std::chrono::hours(1)}));
  std::deque<HttpClient> idle;
  while (idle.size() < server::HttpLimits().connections - 1) idle.emplace_back(*endpoint);
  const HttpClient never_reads(*endpoint, "GET /huge HTTP/1.1\r\n\r\n");

  CHECK(HttpClient(*endpoint, kGetSmall).ReadUntilClosed().ends_with("{}"));
  CHECK(idle[0].ReadUntilClosed().empty());
  idle[1].Send(kGetSmall);
  CHECK(idle[1].ReadUntilClosed().ends_with("{}"));
  endpoint.reset();
  CHECK(idle[2].ReadUntilClosed().empty());
}

TEST_CASE("A connection that never finishes its request is closed", "[server][http]") {
  const auto endpoint = Must(HttpEndpoint::Start(
      "127.0.0.1:0", TwoPages, {.connection_time = std::chrono::milliseconds(20)}));
  CHECK(HttpClient(*endpoint, "GET /sm").ReadUntilClosed().empty());
}

}  // namespace
}  // namespace rnsign::testing
