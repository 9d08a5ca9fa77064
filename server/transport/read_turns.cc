#include "server/transport/read_turns.h"

#include <boost/asio/post.hpp>

namespace rnsign::server {
namespace {

using namespace std::chrono_literals;

// After this, the loop looks at its sockets again.
constexpr auto kLongestRun = 1ms;
constexpr auto kPause = 200us;

}  // namespace

void ReadTurns::Await(size_t origin, const Connection& connection,
                      absl::AnyInvocable<void()> read) {
  std::list<Turn>& line = by_origin_[origin];
  by_connection_[connection.id()] =
      line.insert(line.end(), {origin, connection.id(), std::move(read)});
  RunSoon();
}

void ReadTurns::RunSoon() {
  if (!std::exchange(will_run_, true)) asio::post(loop_.context(), [this] { Run(); });
}

void ReadTurns::Run() {
  ServeClosed();
  const Time end = std::chrono::steady_clock::now() + kLongestRun;
  while (!by_origin_.empty() && std::chrono::steady_clock::now() < end) {
    if (!may_read_()) {
      std::this_thread::sleep_for(kPause);
      break;
    }
    ServeNextOrigin();
  }
  will_run_ = false;
  if (!by_origin_.empty()) RunSoon();
}

void ReadTurns::ServeClosed() {
  for (const uint64_t closed : connections_.closing()) {
    if (const auto waiting = by_connection_.find(closed); waiting != by_connection_.end())
      Serve(waiting->second);
  }
}

void ReadTurns::ServeNextOrigin() {
  auto origin = by_origin_.upper_bound(last_origin_);
  if (origin == by_origin_.end()) origin = by_origin_.begin();
  last_origin_ = origin->first;
  Serve(origin->second.begin());
}

void ReadTurns::Serve(std::list<Turn>::iterator place) {
  Turn turn = std::move(*place);
  std::list<Turn>& line = by_origin_.at(turn.origin);
  line.erase(place);
  if (line.empty()) by_origin_.erase(turn.origin);
  by_connection_.erase(turn.connection);
  turn.read();
}

}  // namespace rnsign::server
