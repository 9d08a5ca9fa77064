#include "tests/support/programs.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

namespace rnsign::testing {
namespace {

pid_t Spawn(const TempFolder& folder, const std::string& command) {
  const std::string programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::string script =
      "cd \"$1\"; PATH=$2:$PATH; KEYS=$3; set -o pipefail; exec </dev/null\n" + command;
  const std::string keys = DataFile("keys");
  const char* arguments[] = {
      "bash",           "-c",         script.c_str(), "bash", folder.path().c_str(),
      programs.c_str(), keys.c_str(), nullptr};
  pid_t pid = 0;
  RNSIGN_CHECK(
      posix_spawnp(&pid, "bash", nullptr, nullptr, const_cast<char**>(arguments), environ) == 0);
  return pid;
}

int Wait(pid_t pid) {
  int status = 0;
  waitpid(pid, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

Output Shell(const TempFolder& folder, const std::string& command) {
  const int status = Wait(Spawn(folder, "exec >.out 2>.err\n" + command));
  Output output{status, ReadFile(folder / ".out"), ReadFile(folder / ".err")};
  UNSCOPED_INFO(command << "\n" << output.err.substr(0, 2000));
  return output;
}

Daemon::Daemon(const TempFolder& folder, const std::string& flags) : log_(folder / ".log") {
  WriteFile(log_, "");
  const std::string listen =
      flags.find("--listen") == std::string::npos ? " --listen 127.0.0.1:0" : "";
  pid_ = Spawn(folder, "exec rnsignd " + flags + listen + " >.log 2>&1");
  constexpr std::string_view kMarker = "listening on ";
  for (int attempt = 0; attempt < 6000 && address_.empty(); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const std::string text = log();
    if (const size_t at = text.find(kMarker); at != std::string::npos) {
      address_ = text.substr(at + kMarker.size(), text.find('\n', at) - at - kMarker.size());
    } else if (waitpid(pid_, nullptr, WNOHANG) == pid_) {
      FAIL("rnsignd exited: " << log());
    }
  }
  if (address_.empty()) FAIL("rnsignd did not start, and ended with " << Stop() << ": " << log());
}

int Daemon::Stop() {
  if (pid_ == 0) return -1;
  kill(pid_, SIGTERM);
  return Wait(std::exchange(pid_, 0));
}

}  // namespace rnsign::testing
