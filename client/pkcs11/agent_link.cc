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
  if (path.size() > kLongestSocketPath) return false;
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

void AgentLink::ReadEnvironment() {
  const std::string_view path = Variable("RNSIGN_AGENT");
  const std::string_view seconds = Variable("RNSIGN_AGENT_TIMEOUT_SECONDS");
  const ProcessLock lock(mutex_, *this);
  if (!path.empty()) {
    if (path != settings_.address.sun_path) was_reached_ = false;
    settings_.is_path_too_long = !SetPath(path, settings_.address);
  }
  settings_.is_timeout_bad = !seconds.empty() && !SetSeconds(seconds, settings_.timeout);
}

const char* AgentLink::WhyAbsent() {
  Settings settings;
  if (const ProcessLock lock(mutex_, *this); true) settings = settings_;
  if (settings.is_path_too_long) return "rnsign: RNSIGN_AGENT is longer than 106 bytes";
  if (settings.is_timeout_bad) return "rnsign: RNSIGN_AGENT_TIMEOUT_SECONDS is not from 1 to 3600";
  if (was_reached_) return nullptr;
  const Uncancellable uncancellable;
  Socket probe;
  const int error = Connect(probe, settings);
  probe.Close();
  return error == 0 || error == EAGAIN ? nullptr : Explain(error);
}

void AgentLink::Tell(const Refusal& refusal) {
  Answer ignored;
  Exchange(Frame(refusal), /*is_patient=*/false, ignored);
}

CK_RV AgentLink::Exchange(const Frame& request, bool is_patient, Answer& answer) {
  if (request.bytes().empty()) return CKR_FUNCTION_FAILED;
  const Uncancellable uncancellable;
  Settings settings;
  Connection* connection = Borrow(settings);
  if (connection == nullptr) return CKR_HOST_MEMORY;
  Socket& socket = connection->socket;
  const Moment deadline = Now() + (is_patient ? settings.timeout : kBriefTimeout);

  std::optional<CK_RV> code;
  for (auto pause = 1ms; !code && Now() < deadline;) {
    const bool is_reused = socket.IsOurs();
    const int error = is_reused ? 0 : Connect(socket, settings);
    if (error == 0 && socket.Send(request.bytes())) code = ReceiveReply(socket, deadline, answer);
    // After any other ending, part of a reply may be unread or still to come.
    if (code != CKR_OK && code != CKR_FUNCTION_REJECTED) socket.Close();
    if (code || is_reused) continue;  // That one may have been an earlier agent's.
    if (!is_patient || (error != 0 && !MayPass(error))) break;
    poll(nullptr, 0, static_cast<int>(pause.count()));
    pause = std::min(2 * pause, kLongestPause);
  }
  Return(*connection);
  return code.value_or(CKR_DEVICE_ERROR);
}

int AgentLink::Connect(Socket& socket, const Settings& settings) {
  const int error = socket.Connect(settings.address);
  if (error == 0) was_reached_ = true;
  return error;
}

AgentLink::Connection* AgentLink::Borrow(Settings& settings) {
  const ProcessLock lock(mutex_, *this);
  settings = settings_;
  if (idle_ != nullptr) return std::exchange(idle_, idle_->next_idle);
  auto* connection = Create<Connection>();
  if (connection == nullptr) return nullptr;
  connection->next = all_;
  Publish(all_, connection);
  return connection;
}

void AgentLink::Return(Connection& connection) {
  const ProcessLock lock(mutex_, *this);
  connection.next_idle = std::exchange(idle_, &connection);
}

void AgentLink::CloseIdleConnections() {
  const Uncancellable uncancellable;
  const ProcessLock lock(mutex_, *this);
  for (Connection* each = idle_; each != nullptr; each = each->next_idle) each->socket.Close();
}

void AgentLink::AfterFork() {
  mutex_.AfterFork();
  const ProcessLock lock(mutex_, *this);
}

void AgentLink::Inherit() {
  const Uncancellable uncancellable;
  idle_ = all_;
  for (Connection* each = all_; each != nullptr; each = each->next) {
    each->socket.Drop();
    each->next_idle = each->next;
  }
}

}  // namespace rnsign::pkcs11
