#include "server/transport/read_turns.h"

#include <boost/asio/post.hpp>

#include <ranges>

namespace rnsign::server {
namespace {

using namespace std::chrono_literals;

// After this, the loop looks at its sockets again.
constexpr auto kLongestRun = 1ms;
constexpr auto kPause = 200us;

}  // namespace

void ReadTurns::Await(size_t origin, const Connection& connection,
                      absl::AnyInvocable<void()> read) {
  by_origin_[origin].push_back({&connection, std::move(read)});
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
  std::list<Turn> closed;
  for (std::list<Turn>& turns : std::views::values(by_origin_)) {
    for (auto next = turns.begin(); next != turns.end();) {
      const auto turn = next++;
      if (turn->connection->is_closed()) closed.splice(closed.end(), turns, turn);
    }
  }
  std::erase_if(by_origin_, [](const auto& entry) { return entry.second.empty(); });
  for (Turn& turn : closed) turn.read();
}

void ReadTurns::ServeNextOrigin() {
  auto origin = by_origin_.upper_bound(last_origin_);
  if (origin == by_origin_.end()) origin = by_origin_.begin();
  last_origin_ = origin->first;
  Turn turn = std::move(origin->second.front());
  origin->second.pop_front();
  if (origin->second.empty()) by_origin_.erase(origin);
  turn.read();
}

}  // namespace rnsign::server
