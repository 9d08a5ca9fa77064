#include "client/pkcs11/socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <utility>

namespace rnsign::pkcs11 {
namespace {

// Gives -1, and sets `errno`, if it cannot.
int OpenAboveStandardStreams() {
  const int lowest = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (lowest < 0 || lowest > STDERR_FILENO) return lowest;
  const int moved = fcntl(lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(lowest);
  return moved;
}

}  // namespace

Moment Now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return std::chrono::seconds(time.tv_sec) + Moment(time.tv_nsec);
}

void Socket::Close() {
  if (IsOurs()) shutdown(descriptor_, SHUT_RDWR);
  Drop();
}

void Socket::Drop() {
  if (IsOurs()) close(descriptor_);
  descriptor_ = -1;
}

int Socket::Connect(const sockaddr_un& address) {
  descriptor_ = OpenAboveStandardStreams();
  struct stat file{};
  if (descriptor_ < 0 || fstat(descriptor_, &file) != 0) return errno;
  device_ = file.st_dev;
  inode_ = file.st_ino;
  const auto* peer = reinterpret_cast<const sockaddr*>(&address);
  return connect(descriptor_, peer, sizeof address) == 0 ? 0 : errno;
}

bool Socket::IsOurs() const {
  struct stat file{};
  return descriptor_ >= 0 && fstat(descriptor_, &file) == 0 && file.st_dev == device_ &&
         file.st_ino == inode_;
}

bool Socket::Send(std::string_view bytes) const {
  return std::cmp_equal(send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL), bytes.size());
}

bool Socket::Receive(std::span<char> buffer, Moment deadline) const {
  while (!buffer.empty()) {
    const ssize_t count = recv(descriptor_, buffer.data(), buffer.size(), 0);
    if (count > 0) {
      buffer = buffer.subspan(count);
      continue;
    }
    if (count == 0 || errno != EAGAIN) return false;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Now());
    if (left.count() <= 0) return false;
    pollfd readable{.fd = descriptor_, .events = POLLIN};
    poll(&readable, 1, static_cast<int>(left.count()));
  }
  return true;
}

}  // namespace rnsign::pkcs11
