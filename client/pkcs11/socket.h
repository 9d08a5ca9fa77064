// One connection to the agent, inside a program that owns the table of descriptors.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <chrono>
#include <span>
#include <string_view>

namespace rnsign::pkcs11 {

using Moment = std::chrono::nanoseconds;  // On the monotonic clock.

Moment Now();

// It raises no signal, and is never one of the three standard streams.
class Socket {
 public:
  // Gives 0, or an `errno`. It never waits. Needs: it is not `IsOurs`.
  int Connect(const sockaddr_un& address);
  // Ends the connection, even if a child that was forked just now has a copy of the descriptor.
  void Close();
  // For a child: closes its copy, and leaves the parent's connection alone.
  void Drop();
  // False if it is closed, or if the program has closed the descriptor. Its number may then be
  // another file's.
  bool IsOurs() const;

  // Needs: a request or less, so that it fits the socket's buffer.
  bool Send(std::string_view bytes) const;
  // Fills all of `buffer`.
  bool Receive(std::span<char> buffer, Moment deadline) const;

 private:
  int descriptor_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace rnsign::pkcs11
