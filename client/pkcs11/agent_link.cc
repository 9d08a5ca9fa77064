#include "client/pkcs11/agent_link.h"

#include <poll.h>

#include <cerrno>
#include <charconv>
#include <optional>

namespace rnsign::pkcs11 {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestPause = 100ms;
constexpr auto kBriefTimeout = 500ms;
constexpr unsigned kMaxTimeoutSeconds = 3600;

// Empty in a set-user-ID program, whose caller is not to choose its agent.
std::string_view Variable(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

bool SetPath(std::string_view path, sockaddr_un& address) {
  if (path.size() >= sizeof address.sun_path) return false;
  *std::ranges::copy(path, address.sun_path).out = '\0';
  return true;
}

bool SetSeconds(std::string_view text, std::chrono::seconds& timeout) {
  unsigned seconds = 0;
  const char* end = std::from_chars(text.begin(), text.end(), seconds).ptr;
  if (end != text.end() || seconds < 1 || seconds > kMaxTimeoutSeconds) return false;
  timeout = std::chrono::seconds(seconds);
  return true;
}

// At most 64 characters, to fit a slot's description.
const char* Explain(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
      return "rnsign: no socket there; start the agent, or set RNSIGN_AGENT";
    case ECONNREFUSED:
      return "rnsign: no agent listens at that path; check RNSIGN_AGENT";
    case EACCES:
      return "rnsign: this user may not open the agent's socket";
    default:
      return "rnsign: this process could not connect to the agent";
  }
}

// Whether an agent that is restarting, or has a crowd at its door, can cause it.
bool MayPass(int error) { return error == ENOENT || error == ECONNREFUSED || error == EAGAIN; }

CK_RV CodeOf(Outcome outcome) {
  constexpr std::array kCodes = {CKR_OK, CKR_FUNCTION_REJECTED, CKR_DEVICE_ERROR,
                                 CKR_FUNCTION_FAILED};
  static_assert(kCodes.size() == static_cast<size_t>(Outcome::kLast) + 1);
  return kCodes[static_cast<size_t>(outcome)];
}

// Gives nothing if the connection broke or the time is up.
std::optional<CK_RV> ReceiveReply(const Socket& socket, Moment deadline, Answer& answer) {
  std::array<char, 2 * kNumberBytes> header{};
  if (!socket.Receive(header, deadline)) return std::nullopt;
  std::string_view fields(header.data(), header.size());
  uint32_t size = 0;
  Outcome outcome{};
  if (!Read(fields, size) || !Read(fields, outcome) || size < kNumberBytes || size > kMaxReplyBytes)
    return CKR_DEVICE_ERROR;
  size -= kNumberBytes;
  answer.memory = Allocate<char>(size);
  if (!answer.memory) return CKR_HOST_MEMORY;
  if (!socket.Receive({answer.memory.get(), size}, deadline)) return std::nullopt;
  answer.bytes = {answer.memory.get(), size};
  return CodeOf(outcome);
}

}  // namespace

AgentLink::AgentLink() { SetPath(kDefaultPath, address_); }

void AgentLink::ReadEnvironment() {
  const std::string_view path = Variable("RNSIGN_AGENT");
  const std::string_view seconds = Variable("RNSIGN_AGENT_TIMEOUT_SECONDS");
  const PlainLock lock(mutex_);
  if (!path.empty()) {
    bad_setting_ = nullptr;
    was_reached_ &= path == address_.sun_path;
    if (!SetPath(path, address_)) bad_setting_ = "rnsign: RNSIGN_AGENT is longer than 107 bytes";
  }
  if (!seconds.empty() && !SetSeconds(seconds, timeout_))
    bad_setting_ = "rnsign: RNSIGN_AGENT_TIMEOUT_SECONDS is not from 1 to 3600";
}

const char* AgentLink::WhyAbsent() {
  if (const PlainLock lock(mutex_); bad_setting_ != nullptr || was_reached_) return bad_setting_;
  const Uncancellable uncancellable;
  const Lease lease = Borrow();
  if (lease.connection == nullptr) return lease.error == EAGAIN ? nullptr : Explain(lease.error);
  Return(*lease.connection, /*is_sound=*/true);
  return nullptr;
}

void AgentLink::Tell(const Refusal& refusal) {
  Answer ignored;
  Exchange(Frame(refusal), /*is_patient=*/false, ignored);
}

CK_RV AgentLink::Exchange(const Frame& request, bool is_patient, Answer& answer) {
  if (request.bytes().empty()) return CKR_FUNCTION_FAILED;
  const Uncancellable uncancellable;
  Moment deadline = Now();
  if (const PlainLock lock(mutex_); true) deadline += is_patient ? timeout_ : kBriefTimeout;

  for (auto pause = 1ms; Now() < deadline;) {
    const auto [connection, error, is_reused] = Borrow();
    if (connection == nullptr && !MayPass(error))
      return error == ENOMEM ? CKR_HOST_MEMORY : CKR_DEVICE_ERROR;
    if (connection != nullptr) {
      const Socket& socket = connection->socket;
      const std::optional<CK_RV> code = socket.IsOurs() && socket.Send(request.bytes())
                                            ? ReceiveReply(socket, deadline, answer)
                                            : std::nullopt;
      // After any other reply, part of it may be unread.
      Return(*connection, /*is_sound=*/code == CKR_OK || code == CKR_FUNCTION_REJECTED);
      if (code) return *code;
      if (is_reused) continue;  // It may have been an earlier agent's.
    }
    if (!is_patient) break;
    poll(nullptr, 0, static_cast<int>(pause.count()));
    pause = std::min(2 * pause, kLongestPause);
  }
  return CKR_DEVICE_ERROR;
}

// A socket is opened under the lock, so that no fork comes between that and its entry in a list.
AgentLink::Lease AgentLink::Borrow() {
  const PlainLock lock(mutex_);
  if (!idle_.empty()) {
    busy_.splice(busy_.begin(), idle_, idle_.begin());
    return {.connection = &busy_.front(), .is_reused = true};
  }
  auto* connection = Create<Connection>();
  const int error = connection == nullptr ? ENOMEM : connection->socket.Connect(address_);
  if (error != 0) {
    if (connection != nullptr) Destroy(connection);
    return {.error = error};
  }
  was_reached_ = true;
  busy_.push_front(*connection);
  return {.connection = connection};
}

void AgentLink::Return(Connection& connection, bool is_sound) {
  const PlainLock lock(mutex_);
  busy_.erase(busy_.iterator_to(connection));
  if (is_sound) return idle_.push_front(connection);
  Destroy(&connection);
}

void AgentLink::CloseIdleConnections() {
  const Uncancellable uncancellable;
  const PlainLock lock(mutex_);
  idle_.clear_and_dispose(Destroy<Connection>);
}

void AgentLink::AfterFork(bool is_child) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if (is_child) idle_.splice(idle_.begin(), busy_);
  mutex_.Release();
  if (is_child) CloseIdleConnections();
}

}  // namespace rnsign::pkcs11
