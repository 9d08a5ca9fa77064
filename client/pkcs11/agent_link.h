// The way to the agent: where it is, a connection for each call under way, and tries again.
#pragma once

#include <boost/intrusive/list.hpp>

#include <utility>

#include "client/pkcs11/c_library.h"
#include "client/pkcs11/cryptoki.h"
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
  static constexpr std::string_view kDefaultPath = "/run/rnsign/agent.sock";
  static constexpr std::chrono::seconds kDefaultTimeout{10};

  AgentLink();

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

  void BeforeFork() { mutex_.Acquire(); }
  // A child closes what it inherits. Otherwise it could take its parent's replies, or sign after it
  // has given up the right to.
  void AfterFork(bool is_child);

 private:
  struct Connection : boost::intrusive::list_base_hook<> {
    Socket socket;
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

  struct Lease {
    Connection* connection = nullptr;
    int error = 0;  // Why there is none.
    bool is_reused = false;
  };

  CK_RV Exchange(const Frame& request, bool is_patient, Answer& answer);
  Lease Borrow();
  void Return(Connection& connection, bool is_sound);

  PlainMutex mutex_;  // Never held while waiting.
  sockaddr_un address_ ABSL_GUARDED_BY(mutex_){.sun_family = AF_UNIX};
  std::chrono::seconds timeout_ ABSL_GUARDED_BY(mutex_) = kDefaultTimeout;
  const char* bad_setting_ ABSL_GUARDED_BY(mutex_) = nullptr;
  bool was_reached_ ABSL_GUARDED_BY(mutex_) = false;
  boost::intrusive::list<Connection> idle_ ABSL_GUARDED_BY(mutex_);
  boost::intrusive::list<Connection> busy_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace rnsign::pkcs11
