#include "bench/pkcs11/daemon.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "core/file.h"

namespace rnsign::bench {
namespace {

constexpr Seconds kTimeToStart(60);

// Empty until the log has that whole line.
std::string_view AddressIn(std::string_view log) {
  constexpr std::string_view kReady = "listening on ";
  const size_t start = log.find(kReady), end = log.find('\n', start);
  if (end == std::string_view::npos) return {};
  return log.substr(0, end).substr(start + kReady.size());
}

}  // namespace

std::filesystem::path ProgramFolder() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
}

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(const std::string& program,
                                                      std::vector<std::string> arguments) {
  std::string path = ProgramFolder() / program;
  if (access(path.c_str(), X_OK) != 0)
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot run ", path));
  std::vector<char*> words(arguments.size() + 2);
  words[0] = path.data();
  for (size_t i = 0; i < arguments.size(); ++i) words[i + 1] = arguments[i].data();
  const std::string log_file = program + ".log";
  RNSIGN_TRY(CreateSecretFile(log_file, {}));

  std::signal(SIGCHLD, SIG_DFL);  // If our parent left it ignored, a child's id is freed at once.
  const pid_t pid = fork();
  if (pid < 0) return absl::ErrnoToStatus(errno, "fork");
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open(log_file.c_str(), O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    execv(words[0], words.data());
    _exit(127);
  }
  std::unique_ptr<Daemon> daemon(new Daemon(pid));
  for (const Time limit = After(Clock().Now(), kTimeToStart);;) {
    const bool is_over = daemon->HasEnded() || Clock().Now() >= limit;
    RNSIGN_ASSIGN(const SecretBytes log, ReadSmallFile(log_file));
    if (is_over) {
      return absl::InternalError(
          absl::StrCat(path, " did not start: ", absl::StripAsciiWhitespace(AsText(log))));
    }
    daemon->address_ = AddressIn(AsText(log));
    if (!daemon->address_.empty()) return daemon;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

Daemon::~Daemon() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

// Leaves the process to be waited for, so that its id and its clock last as long as this object.
bool Daemon::HasEnded() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

Seconds Daemon::CpuTime() const {
  clockid_t clock = 0;
  RNSIGN_CHECK(clock_getcpuclockid(pid_, &clock) == 0);
  return ReadClock(clock);
}

}  // namespace rnsign::bench
