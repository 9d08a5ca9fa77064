// A thread that waits for sockets, and a socket that waits on one.
#pragma once

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

#include <thread>
#include <tuple>

#include "server/transport/socket.h"

namespace rnsign::server {

namespace asio = boost::asio;
using Timer = asio::steady_timer::rebind_executor<asio::io_context::executor_type>::other;

// Its destructor waits until nothing on it waits any more.
class EventLoop {
 public:
  ~EventLoop() { busy_.reset(); }

  asio::io_context& context() { return context_; }

 private:
  asio::io_context context_;
  asio::executor_work_guard<asio::io_context::executor_type> busy_{context_.get_executor()};
  std::jthread thread_{[this] { context_.run(); }};
};

// For one thread at a time. The socket outlives it.
class SocketWaiter {
 public:
  SocketWaiter(EventLoop& loop, int socket) : descriptor_(loop.context()) {
    boost::system::error_code error;
    std::ignore = descriptor_.assign(socket, error);  // If it fails, so does each wait.
  }
  ~SocketWaiter() { descriptor_.release(); }

  // Calls `then` on the loop's thread, with false if the system could not wait.
  template <class Then>
  void Await(Next event, Then then) {
    descriptor_.async_wait(
        event == Next::kWritable ? Descriptor::wait_write : Descriptor::wait_read,
        [then = std::move(then)](boost::system::error_code error) mutable { then(!error); });
  }

 private:
  using Descriptor = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;

  Descriptor descriptor_;
};

}  // namespace rnsign::server
