#include "server/http_endpoint.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <absl/time/clock.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/url/parse.hpp>
#include <netinet/tcp.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "core/hash.h"
#include "core/text.h"

namespace rnsign::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Reply = http::response<http::string_body>;

// Older C libraries suggest 128. Past it, the kernel no longer holds silent connections back.
constexpr int kBacklog = 4096;
// After a failure to accept, such as at the limit of open files.
constexpr std::chrono::milliseconds kPause(100);

Reply ReplyWith(http::status status, Page page) {
  Reply reply(status, /*version=*/11, std::move(page.body));
  reply.set(http::field::content_type, page.content_type);
  reply.set(http::field::allow, "GET, HEAD");
  reply.keep_alive(false);
  reply.prepare_payload();
  return reply;
}

// A cache that kept a 404 would hide a key that has been published since.
Reply Refusal(http::status status, std::string_view why) {
  Reply reply = ReplyWith(status, {"text/plain; charset=utf-8", absl::StrCat(why, "\n")});
  reply.set(http::field::cache_control, "no-store");
  return reply;
}

// A proxy that compresses a page marks its tag as weak.
bool HasAlready(const http::request_header<>& request, std::string_view tag) {
  const auto [first, last] = request.equal_range(http::field::if_none_match);
  return std::any_of(first, last, [&](const auto& field) {
    const std::vector<std::string_view> tags = absl::StrSplit(std::string_view(field.value()), ',');
    return std::ranges::any_of(tags, [&](std::string_view each) {
      each = absl::StripPrefix(absl::StripAsciiWhitespace(each), "W/");
      return each == tag || each == "*";
    });
  });
}

// The tag depends on the body alone, so replicas agree on it.
Reply Success(const http::request_header<>& request, Page page) {
  const std::optional<std::chrono::seconds> max_age = page.max_age;
  Reply reply = ReplyWith(http::status::ok, std::move(page));
  if (!max_age) return reply;
  const std::string tag = absl::StrCat("\"", Sha256Hex(reply.body()), "\"");
  reply.set(http::field::etag, tag);
  reply.set(http::field::cache_control, absl::StrCat("public, max-age=", max_age->count()));
  reply.set(http::field::date,
            absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::Now(), absl::UTCTimeZone()));
  if (HasAlready(request, tag)) {
    reply.result(http::status::not_modified);
    reply.body().clear();
    reply.content_length(boost::none);
  }
  return reply;
}

Reply Answer(const http::request_header<>& request, const HttpEndpoint::Pages& pages) {
  const bool is_head = request.method() == http::verb::head;
  if (!is_head && request.method() != http::verb::get)
    return Refusal(http::status::method_not_allowed, "use GET");
  // The query plays no part, so it need not be well formed.
  const auto url =
      boost::urls::parse_uri_reference(request.target().substr(0, request.target().find('?')));
  std::optional<Page> page;
  if (url) page = pages({url->segments().begin(), url->segments().end()});
  Reply reply = page ? Success(request, *std::move(page))
                     : Refusal(http::status::not_found, "there is no such page");
  if (is_head) reply.body().clear();
  return reply;
}

// It lives for as long as its read or its write is under way.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  explicit Connection(tcp::socket socket)
      : socket_(std::move(socket)), timer_(socket_.get_executor()) {
    parser_.header_limit(HttpEndpoint::kMaxHeaderBytes);
  }

  void Serve(const HttpEndpoint::Pages& pages, std::chrono::milliseconds time) {
    timer_.expires_after(time);
    timer_.async_wait([weak = weak_from_this()](error_code) {
      if (const auto self = weak.lock()) self->Close();
    });
    http::async_read_header(socket_, buffer_, parser_,
                            [self = shared_from_this(), &pages](error_code error, size_t) {
                              self->Write(error, pages);
                            });
  }

  void Close() {
    error_code ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  void Write(error_code read_error, const HttpEndpoint::Pages& pages) {
    if (read_error == http::error::end_of_stream || !socket_.is_open()) return;
    reply_ = read_error ? Refusal(http::status::bad_request,
                                  absl::StrCat("send an HTTP/1 request of at most ",
                                               HttpEndpoint::kMaxHeaderBytes, " bytes"))
                        : Answer(parser_.get(), pages);
    http::async_write(socket_, reply_, [self = shared_from_this()](error_code, size_t) {});
  }

  tcp::socket socket_;
  asio::steady_timer timer_;
  boost::beast::flat_buffer buffer_;
  http::request_parser<http::empty_body> parser_;
  Reply reply_;
};

// A name with addresses of both kinds stands for its IPv4 address.
tcp::endpoint Resolve(asio::io_context& context, std::string host, const std::string& port) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto found = tcp::resolver(context).resolve(host, port, tcp::resolver::numeric_service);
  const auto v4 = std::find_if(found.begin(), found.end(), [](const auto& entry) {
    return entry.endpoint().address().is_v4();
  });
  return (v4 != found.end() ? v4 : found.begin())->endpoint();
}

}  // namespace

class HttpEndpoint::Acceptor {
 public:
  // Throws if it cannot listen.
  Acceptor(const std::string& address, Pages pages, HttpLimits limits)
      : pages_(std::move(pages)), limits_(limits) {
    const size_t colon = address.rfind(':');
    std::string host = address.substr(0, colon);
    if (host.empty()) host = "0.0.0.0";
    if (host == "localhost") host = "127.0.0.1";
    const tcp::endpoint endpoint = Resolve(context_, host, address.substr(colon + 1));
    socket_.open(endpoint.protocol());
    socket_.set_option(tcp::acceptor::reuse_address(true));
    if (endpoint.address().is_v6()) socket_.set_option(asio::ip::v6_only(true));
    if (limits.awaits_request) {
      const int seconds =
          static_cast<int>(std::chrono::ceil<std::chrono::seconds>(limits.connection_time).count());
      setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds);
    }
    socket_.bind(endpoint);
    socket_.listen(kBacklog);
    socket_.non_blocking(true);
    address_ = absl::StrCat(host, ":", socket_.local_endpoint().port());
    AwaitClient();
    thread_ = std::thread([this] { Run(); });
  }

  ~Acceptor() {
    context_.stop();
    thread_.join();
  }

  const std::string& address() const { return address_; }

 private:
  void Run() {
    // The reserve is taken back as soon as a connection has given up its descriptor.
    do {
      error_code ignored;
      if (!reserve_.is_open()) std::ignore = reserve_.open(tcp::v4(), ignored);
    } while (context_.run_one() > 0);
  }

  // Without a free descriptor, `accept` fails even if nobody is there. So this waits first.
  void AwaitClient() {
    socket_.async_wait(tcp::acceptor::wait_read, [this](error_code) { Accept(); });
  }

  void Accept() {
    std::erase_if(connections_, [](const auto& connection) { return connection.expired(); });
    if (connections_.size() >= limits_.connections) CloseOldest();
    error_code error;
    tcp::socket client = socket_.accept(error);
    if (error == asio::error::no_descriptors) {
      std::ignore = reserve_.close(error);
      client = socket_.accept(error);
    }
    if (!error) {
      const auto connection = std::make_shared<Connection>(std::move(client));
      connection->Serve(pages_, limits_.connection_time);
      connections_.push_back(connection);
    }
    if (!error || error == asio::error::would_block) return AwaitClient();

    pause_.expires_after(kPause);
    pause_.async_wait([this](error_code) {
      if (!connections_.empty()) CloseOldest();
      AwaitClient();
    });
  }

  void CloseOldest() {
    if (const auto oldest = connections_.front().lock()) oldest->Close();
    connections_.pop_front();
  }

  const Pages pages_;
  const HttpLimits limits_;
  std::string address_;
  asio::io_context context_{/*concurrency_hint=*/1};
  tcp::acceptor socket_{context_};
  // Holds a descriptor for a client that comes when the process has no other.
  tcp::socket reserve_{context_};
  asio::steady_timer pause_{context_};
  std::deque<std::weak_ptr<Connection>> connections_;  // The oldest first.
  std::thread thread_;
};

absl::StatusOr<std::unique_ptr<HttpEndpoint>> HttpEndpoint::Start(const std::string& address,
                                                                  Pages pages, HttpLimits limits) {
  try {
    return std::unique_ptr<HttpEndpoint>(
        new HttpEndpoint(std::make_unique<Acceptor>(address, std::move(pages), limits)));
  } catch (const boost::system::system_error& failure) {
    return absl::UnavailableError(absl::StrCat("cannot listen on ", Quote(address), ": ",
                                               failure.code().message(),
                                               "; choose another address or port"));
  }
}

HttpEndpoint::HttpEndpoint(std::unique_ptr<Acceptor> acceptor) : acceptor_(std::move(acceptor)) {}

HttpEndpoint::~HttpEndpoint() = default;

const std::string& HttpEndpoint::address() const { return acceptor_->address(); }

}  // namespace rnsign::server
