// A thread that reads connections in turn. The turns go round the origins first, so that an origin
// with thousands of connections gets no more of them than an origin with one.
#pragma once

#include <absl/functional/any_invocable.h>

#include <list>
#include <map>
#include <unordered_map>

#include "server/transport/event_loop.h"

namespace rnsign::server {

// Its destructor waits until every turn has been taken.
class ReadTurns {
 public:
  // While `may_read` gives false, only closed connections have turns, which free their memory.
  ReadTurns(const Connections& connections, std::function<bool()> may_read)
      : connections_(connections), may_read_(std::move(may_read)) {}

  EventLoop& loop() { return loop_; }
  // Calls `read` later. Needs: the loop's thread, and the connection awaits no other turn.
  void Await(size_t origin, const Connection& connection, absl::AnyInvocable<void()> read);

 private:
  struct Turn {
    size_t origin;
    uint64_t connection;
    absl::AnyInvocable<void()> read;
  };

  void RunSoon();
  void Run();
  void ServeClosed();
  void ServeNextOrigin();
  void Serve(std::list<Turn>::iterator place);

  const Connections& connections_;
  const std::function<bool()> may_read_;
  std::map<size_t, std::list<Turn>> by_origin_;  // None is empty.
  std::unordered_map<uint64_t, std::list<Turn>::iterator> by_connection_;
  size_t last_origin_ = 0;
  bool will_run_ = false;
  EventLoop loop_;
};

}  // namespace rnsign::server
