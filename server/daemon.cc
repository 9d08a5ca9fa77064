#include "server/daemon.h"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "core/log.h"
#include "server/gpu_loss.h"
#include "server/key_loading.h"
#include "server/policy/metrics.h"
#include "server/reloader.h"
#include "server/transport/listen_address.h"

namespace rnsign::server {
namespace {

using namespace std::chrono_literals;

// How long a stopping server waits for a start-up or a reload, and for all that follows the grace
// period.
constexpr auto kLoadingPatience = 1s;
constexpr auto kStoppingPatience = 10s;

void Announce(const Config& config, const Server& server) {
  if (config.grants.empty() && !IsLocal(config.server.listen))
    Log(Severity::kWarning, "there are no grants: whoever can connect can sign with any key");
  if (!server.metrics_address().empty())
    Log(Severity::kInfo, "metrics at http://", server.metrics_address(), "/metrics");
  if (!server.jwks_address().empty())
    Log(Severity::kInfo, "JWK Sets at http://", server.jwks_address(), "/keys/NAME/jwks.json");
  if (!server.health_address().empty()) Log(Severity::kInfo, "health at ", server.health_address());
  Log(Severity::kInfo, "listening on ", server.address());
}

sigset_t SetOf(std::initializer_list<int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  return signals;
}

// Signals are blocked before any thread starts, so that only `AwaitSignal` sees them.
void PrepareProcess() {
  const sigset_t signals = SetOf({SIGHUP, SIGINT, SIGTERM});
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A closed pipe or a size limit is then an error from `write`.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // The soft limit is low for the sake of `select`, which nothing here uses.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

// Gives the signal's number, or 0 if none came.
int AwaitSignal(std::initializer_list<int> numbers, std::chrono::nanoseconds patience) {
  const sigset_t signals = SetOf(numbers);
  const timespec time{.tv_sec = 0, .tv_nsec = patience.count()};
  return std::max(sigtimedwait(&signals, nullptr, &time), 0);
}

// A thread that hangs on a file or a driver cannot be stopped, but its process can.
[[noreturn]] void Abandon(std::string_view what, int exit_status) {
  Log(Severity::kWarning, "exiting without waiting for ", what);
  std::quick_exit(exit_status);
}

// Ends the process unless it is destroyed in time.
class Watchdog {
 public:
  explicit Watchdog(std::chrono::seconds patience)
      : thread_([patience, done = done_.get_future()] {
          if (done.wait_for(patience) == std::future_status::timeout)
            Abandon("a file or a GPU that does not answer", EXIT_FAILURE);
        }) {}
  ~Watchdog() { done_.set_value(); }

 private:
  std::promise<void> done_;
  std::jthread thread_;
};

absl::Status CheckWritable(const std::filesystem::path& file) {
  std::error_code ignored;
  const std::filesystem::path needed =
      exists(file, ignored) ? file : absolute(file, ignored).parent_path();
  if (is_directory(file, ignored))
    return Invalid("the audit log ", Quote(file.native()), " is a folder");
  if (access(needed.c_str(), W_OK) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot open the audit log " + Quote(file.native()));
}

struct Running {
  std::shared_ptr<Metrics> metrics = std::make_shared<Metrics>();
  std::unique_ptr<Signer> signer;
  std::optional<GpuLossWatch> gpus;
  std::unique_ptr<Server> server;
  std::optional<Reloader> reloader;
};

absl::Status StartUp(const Config& config, const Reloader::Reread& reread,
                     std::optional<Platform> platform, Running& running) {
  RNSIGN_TRY(CheckSetup(config.server, config.grants));  // Before the wait for the keys.
  std::string stamp = StampOfFiles(config);
  SignerOptions options = config.signer;
  options.observer = running.metrics;
  RNSIGN_ASSIGN(running.signer,
                platform ? Signer::Create(options, *std::move(platform)) : Signer::Create(options));
  // Keys are served even so, as their folder may be from a release that passed over certificates.
  RNSIGN_ASSIGN(FoundKeys keys, ReadKeys(config));
  for (const std::string& error : keys.certificate_errors)
    Log(Severity::kError, error, "; the version is served without a certificate");
  RNSIGN_TRY(InstallKeys(std::move(keys.set), config, *running.signer));
  running.gpus.emplace(*running.signer);
  RNSIGN_ASSIGN(running.server,
                Server::Start(*running.signer, config.server, config.grants, running.metrics));
  running.reloader.emplace(config, std::move(stamp), std::move(keys.certificate_errors), reread,
                           *running.signer, *running.server, *running.metrics);
  Announce(config, *running.server);
  return absl::OkStatus();
}

// Gives an error if the process should make way for a new one.
absl::Status RunUntilStopped(const Config& config, Running& running) {
  Date last_look = DateNow();
  while (config.server.on_gpu_loss != kExit || !running.gpus->LostSinceStart()) {
    const int number = AwaitSignal({SIGHUP, SIGINT, SIGTERM}, 200ms);
    if (number == SIGINT || number == SIGTERM) return absl::OkStatus();
    if (number == SIGHUP) running.reloader->Request();
    running.reloader->Poll(std::chrono::steady_clock::now());
    if (const Date now = DateNow(); now != last_look)
      LogActivations(*running.signer->keys(), std::exchange(last_look, now), now);
  }
  return absl::UnavailableError(
      "stopped because a GPU needs a new process, and on_gpu_loss is exit");
}

void ShutDown(const Config& config, Running& running, int exit_status) {
  Log(Severity::kInfo, "stopping");
  {
    const Watchdog watchdog(std::chrono::seconds(config.server.grace_seconds) + kStoppingPatience);
    running.server->Drain();
  }
  const Watchdog watchdog(kStoppingPatience);
  const bool reload_has_ended = running.reloader->Stop(kLoadingPatience);
  running.server.reset();
  for (const EngineReport& engine : running.signer->Engines()) {
    if (engine.signatures + engine.failed_checks == 0) continue;
    Log(Severity::kInfo, engine.Label(), " made ", engine.signatures, " signatures, with ",
        engine.failed_checks, " failed checks");
  }
  running.signer.reset();
  if (!reload_has_ended) Abandon("a reload that is still reading its files", exit_status);
}

}  // namespace

absl::Status Check(const Config& config) {
  RNSIGN_TRY(CheckSetup(config.server, config.grants));
  if (!config.server.audit_log.empty()) RNSIGN_TRY(CheckWritable(config.server.audit_log));
  SignerOptions options = config.signer;
  options.measure_at_load = false;
  RNSIGN_ASSIGN(const auto signer, Signer::Create(options));
  RNSIGN_ASSIGN(FoundKeys keys, ReadKeys(config));
  RNSIGN_TRY(keys.CheckCertificates({}));
  return InstallKeys(std::move(keys.set), config, *signer);
}

absl::Status Serve(const Config& config, const std::function<absl::StatusOr<Config>()>& reread,
                   std::optional<Platform> platform) {
  PrepareProcess();
  Running running;
  auto starting = std::async(std::launch::async,
                             [&] { return StartUp(config, reread, std::move(platform), running); });
  bool is_stopped = false;
  while (starting.wait_for(is_stopped ? kLoadingPatience : 20ms) == std::future_status::timeout) {
    if (is_stopped) Abandon("the keys and engines to load", EXIT_SUCCESS);
    is_stopped = AwaitSignal({SIGINT, SIGTERM}, 0ms) != 0;
  }
  RNSIGN_TRY(starting.get());
  absl::Status status = is_stopped ? absl::OkStatus() : RunUntilStopped(config, running);
  ShutDown(config, running, status.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
  return status;
}

}  // namespace rnsign::server
