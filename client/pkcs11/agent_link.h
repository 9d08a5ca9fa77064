// The way to the agent: where it is, a connection for each call under way, and tries again.
#pragma once

#include <utility>

#include "client/pkcs11/c_library.h"
#include "client/pkcs11/cryptoki.h"
#include "client/pkcs11/fork_safety.h"
#include "client/pkcs11/protocol.h"
#include "client/pkcs11/socket.h"

namespace rnsign::pkcs11 {

// What follows the outcome in a reply.
struct Answer {
  std::unique_ptr<char[], Free> memory;
  std::string_view bytes;
};

// Safe to use from many threads.
class AgentLink {
 public:
  // A variable that is not set leaves its setting as it was. Servers clear their workers'
  // environment.
  void ReadEnvironment();
  // Null once the agent has been reached: from then on, calls wait for it to come back. Until then
  // each call tries once, and this tells why that failed.
  const char* WhyAbsent();

  // Ends within the timeout. Until then, a request whose connection breaks is sent again.
  template <class Request>
  CK_RV Ask(const Request& request, Answer& answer) {
    return Exchange(Frame(request), /*is_patient=*/true, answer);
  }
  // One brief try.
  void Tell(const Refusal& refusal);

  void CloseIdleConnections();

  // For a child's fork handler.
  void AfterFork();

 private:
  friend class ProcessLock;

  // It is never freed, but its socket may be closed and opened again.
  struct Connection {
    Socket socket;
    Connection* next = nullptr;
    Connection* next_idle = nullptr;
  };

  // A request as it is sent.
  class Frame {
   public:
    template <class Request>
    explicit Frame(const Request& request) {
      size_ = kNumberBytes;
      Write(*this, kProtocolVersion);
      Write(*this, Request::kKind);
      Write(*this, request);
      const size_t size = std::exchange(size_, 0);
      Write(*this, static_cast<uint32_t>(size - kNumberBytes));
      size_ = size;
    }

    void append(const char* bytes, size_t count) {
      if (size_ + count <= bytes_.size()) std::copy_n(bytes, count, &bytes_[size_]);
      size_ += count;
    }
    // Empty if the request is too long.
    std::string_view bytes() const { return {bytes_.data(), size_ <= bytes_.size() ? size_ : 0}; }

   private:
    std::array<char, kNumberBytes + kMaxRequestBytes> bytes_{};
    size_t size_ = 0;
  };

  struct Settings {
    sockaddr_un address = {AF_UNIX, "/run/rnsign/agent.sock"};
    std::chrono::seconds timeout{10};
    bool is_path_too_long = false;
    bool is_timeout_bad = false;
  };

  // A child closes what it inherits. Otherwise it could take its parent's replies, or sign after it
  // has given up the right to.
  void Inherit() ABSL_NO_THREAD_SAFETY_ANALYSIS;

  CK_RV Exchange(const Frame& request, bool is_patient, Answer& answer);
  // Gives 0, or an `errno`.
  int Connect(Socket& socket, const Settings& settings);
  // Null if memory has run out.
  Connection* Borrow(Settings& settings);
  void Return(Connection& connection);

  ProcessMutex mutex_;  // Never held while waiting.
  Settings settings_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> was_reached_ = false;
  Connection* all_ ABSL_GUARDED_BY(mutex_) = nullptr;
  Connection* idle_ ABSL_GUARDED_BY(mutex_) = nullptr;
};

}  // namespace rnsign::pkcs11
