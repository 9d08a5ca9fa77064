#include "program/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

namespace rnsign {
namespace {

// The parent's end never blocks.
class Pipe {
 public:
  Pipe() {
    if (pipe2(ends_.data(), O_CLOEXEC) == 0) fcntl(ends_[0], F_SETFL, O_NONBLOCK);
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    for (const int end : ends_) close(end);
  }

  int parent_end() const { return ends_[0]; }
  int child_end() const { return ends_[1]; }

  // Appends what is there now, until `text` is longer than `limit`.
  void Drain(SecretBytes& text, size_t limit) const {
    SecretBytes buffer(4096);
    ssize_t count = 0;
    while (text.size() <= limit && (count = read(ends_[0], buffer.data(), buffer.size())) > 0)
      text.insert(text.end(), buffer.begin(), buffer.begin() + count);
  }

 private:
  std::array<int, 2> ends_{-1, -1};
};

// The HTTP ports' sockets are not marked so, and an agent that kept one would block a restart.
void CloseAllOnExec() {
  constexpr int kCloseRange = 436, kOnExec = 4;  // Linux 5.11; newer than the oldest glibc.
  constexpr int kFirst = STDERR_FILENO + 1, kMostInUse = 1 << 16;
  if (syscall(kCloseRange, kFirst, ~0U, kOnExec) == 0) return;
  for (int descriptor = kFirst; descriptor < kMostInUse; ++descriptor)
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

// In the child of a process with threads, so it allocates and locks nothing. It reports a failure
// by writing `errno` to `start_error`.
[[noreturn]] void BecomeProgram(char* const* words, const char* folder, const Pipe& output,
                                const Pipe& errors, const Pipe& start_error) {
  setsid();
  CloseAllOnExec();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
      dup2(output.child_end(), STDOUT_FILENO) >= 0 &&
      dup2(errors.child_end(), STDERR_FILENO) >= 0 && (*folder == '\0' || chdir(folder) == 0))
    execvp(words[0], words);
  const int error = errno;
  std::ignore = write(start_error.child_end(), &error, sizeof error);
  _exit(127);
}

std::string FailureOf(int wait_status) {
  if (WIFSIGNALED(wait_status)) return absl::StrCat("was ended by signal ", WTERMSIG(wait_status));
  const int status = WEXITSTATUS(wait_status);
  return status == 0 ? "" : absl::StrCat("ended with status ", status);
}

}  // namespace

absl::StatusOr<Finished> RunProgram(const std::vector<std::string>& words,
                                    const std::filesystem::path& folder,
                                    std::chrono::seconds time_limit, size_t max_output_bytes) {
  constexpr size_t kKeptErrorBytes = 4096;
  constexpr int kPollMilliseconds = 5;
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = const_cast<char*>(words[i].c_str());
  const Pipe output, errors, start_error;
  const bool has_pipes =
      std::min({output.parent_end(), errors.parent_end(), start_error.parent_end()}) >= 0;
  std::signal(SIGCHLD, SIG_DFL);  // If our parent left it ignored, no exit status is kept.
  const pid_t child = has_pipes ? fork() : -1;
  if (child < 0) return absl::ErrnoToStatus(errno, "cannot start it");
  if (child == 0) BecomeProgram(arguments.data(), folder.c_str(), output, errors, start_error);

  // Its exit ends the wait, and not the end of its output: an agent that it starts may keep that
  // open.
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  Finished run;
  for (bool has_ended = false; !has_ended && run.failure.empty();) {
    std::array<pollfd, 2> waits{{{output.parent_end(), POLLIN}, {errors.parent_end(), POLLIN}}};
    poll(waits.data(), waits.size(), kPollMilliseconds);
    int wait_status = 0;
    const pid_t waited = waitpid(child, &wait_status, WNOHANG);
    if (waited < 0) return absl::ErrnoToStatus(errno, "cannot wait for it");
    has_ended = waited == child;
    output.Drain(run.output, max_output_bytes);
    if (run.errors.size() > kKeptErrorBytes)
      run.errors.erase(run.errors.begin(), run.errors.end() - kKeptErrorBytes);
    errors.Drain(run.errors, kKeptErrorBytes + max_output_bytes);
    if (run.output.size() > max_output_bytes) {
      run.failure = absl::StrCat("printed more than the limit of ", max_output_bytes, " bytes");
    } else if (has_ended) {
      run.failure = FailureOf(wait_status);
    } else if (std::chrono::steady_clock::now() >= deadline) {
      run.failure = absl::StrCat("did not end within its limit of ", time_limit.count(), " s");
    }
    if (has_ended || run.failure.empty()) continue;
    kill(-child, SIGKILL);
    kill(child, SIGKILL);  // In case it has no session yet.
    waitpid(child, nullptr, 0);
  }
  if (int error = 0; read(start_error.parent_end(), &error, sizeof error) > 0)
    return absl::ErrnoToStatus(error, "cannot start it");
  return run;
}

}  // namespace rnsign
