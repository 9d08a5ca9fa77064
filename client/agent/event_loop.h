// The one thread on which the agent reads, merges and replies. Nothing on it needs a lock.
#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include <memory>

namespace rnsign::agent {

namespace asio = boost::asio;

// It is shared with the signer's callbacks, which may come after the agent has gone.
using EventLoop = std::shared_ptr<asio::io_context>;
using Executor = asio::io_context::executor_type;
using Timer = asio::steady_timer::rebind_executor<Executor>::other;

// A handler that calls `use` with the object, and with its own arguments, if that is still there.
template <class T, class Use>
auto IfAlive(const std::shared_ptr<T>& object, Use use) {
  return [weak = std::weak_ptr(object), use = std::move(use)](auto&&... arguments) mutable {
    if (const auto alive = weak.lock()) use(alive, std::forward<decltype(arguments)>(arguments)...);
  };
}

}  // namespace rnsign::agent
