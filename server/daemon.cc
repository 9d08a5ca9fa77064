#include "server/daemon.h"

#include <unistd.h>

#include <csignal>
#include <ranges>

#include "core/log.h"
#include "server/gpu_loss.h"
#include "server/listen_address.h"
#include "server/policy/metrics.h"
#include "signer/key_folder.h"
#include "signer/key_ring.h"

namespace rnsign::server {
namespace {

void LogChanges(const KeyRing& before, const KeyRing& after) {
  for (const auto& [name, family] : after.families()) {
    for (const auto& [version, key] : family.versions) {
      if (before.Get(name, version) != key)
        Log(Severity::kInfo, "loaded ", key->Label(), ", ", key->public_key().bits(), " bits");
    }
  }
  for (const auto& [name, family] : before.families()) {
    for (const auto& [version, key] : family.versions) {
      if (!after.Get(name, version)) Log(Severity::kInfo, "removed ", key->Label());
    }
    const auto now = after.Find(name);
    if (now.ok() && (*now)->Active() != family.Active())
      Log(Severity::kInfo, (*now)->Active()->Label(), " is now active");
  }
}

void WarnOfIdleGrants(const std::vector<Grant>& grants, const KeyRing& keys) {
  for (const Grant& grant : grants) {
    for (const std::string& pattern : grant.keys) {
      const auto matches = [&](const std::string& name) { return Grant::Matches(pattern, name); };
      if (std::ranges::none_of(std::views::keys(keys.families()), matches))
        Log(Severity::kWarning, "the caller ", Quote(grant.name), " is granted ", Quote(pattern),
            ", which matches no key");
    }
  }
}

absl::Status LoadKeys(const Config& config, Signer& signer) {
  RNSIGN_ASSIGN(const KeyFileOptions options, config.key_files.Load());
  RNSIGN_ASSIGN(auto keys, LoadKeyFolder(config.key_folder, options));
  const std::shared_ptr<const KeyRing> before = signer.keys();
  RNSIGN_TRY(signer.SetKeys(std::move(keys), config.policies));
  LogChanges(*before, *signer.keys());
  WarnOfIdleGrants(config.grants, *signer.keys());
  return absl::OkStatus();
}

absl::Status Reload(const Config& first, const absl::StatusOr<Config>& fresh, Signer& signer,
                    Server& server) {
  RNSIGN_TRY(fresh.status());
  if (fresh->grants.empty() != first.grants.empty())
    return Invalid(
        "adding the first caller or removing the last changes who may sign at all, and needs a "
        "restart");
  RNSIGN_TRY(LoadKeys(*fresh, signer));
  server.Publish(fresh->grants);
  if (std::tie(fresh->server, fresh->signer, fresh->log_format) !=
      std::tie(first.server, first.signer, first.log_format))
    Log(Severity::kWarning,
        "settings other than keys and callers have changed, and need a restart");
  return absl::OkStatus();
}

void Announce(const Config& config, const Server& server) {
  if (config.grants.empty() && !IsLocal(config.server.listen))
    Log(Severity::kWarning, "there are no grants: whoever can connect can sign with any key");
  if (!server.metrics_address().empty())
    Log(Severity::kInfo, "metrics at http://", server.metrics_address(), "/metrics");
  if (!server.health_address().empty()) Log(Severity::kInfo, "health at ", server.health_address());
  Log(Severity::kInfo, "listening on ", server.address());
}

// They are blocked before any thread starts, so that only `AwaitSignal` sees them.
sigset_t TakeSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A closed pipe or a size limit is then an error from `write`.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return signals;
}

// Gives a signal's number, or an error once the process should make way for a new one.
absl::StatusOr<int> AwaitSignal(const sigset_t& signals, const Config& config,
                                const GpuLossWatch& gpus) {
  constexpr timespec kLookInterval{.tv_sec = 0, .tv_nsec = 200'000'000};
  const bool exits = config.server.on_gpu_loss == kExit;
  while (!exits || !gpus.LostSinceStart()) {
    if (const int number = sigtimedwait(&signals, nullptr, &kLookInterval); number > 0)
      return number;
  }
  return absl::UnavailableError(
      "stopped because a GPU needs a new process, and on_gpu_loss is exit");
}

absl::Status CheckWritable(const std::filesystem::path& file) {
  std::error_code ignored;
  const std::filesystem::path needed =
      exists(file, ignored) ? file : absolute(file, ignored).parent_path();
  if (is_directory(file, ignored))
    return Invalid("the audit log ", Quote(file.native()), " is a folder");
  if (access(needed.c_str(), W_OK) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot open the audit log " + Quote(file.native()));
}

}  // namespace

absl::Status Check(const Config& config) {
  RNSIGN_TRY(CheckSetup(config.server, config.grants));
  if (!config.server.audit_log.empty()) RNSIGN_TRY(CheckWritable(config.server.audit_log));
  SignerOptions options = config.signer;
  options.measure_at_load = false;
  RNSIGN_ASSIGN(const auto signer, Signer::Create(options));
  return LoadKeys(config, *signer);
}

absl::Status Serve(const Config& config, const std::function<absl::StatusOr<Config>()>& reread,
                   std::optional<Platform> platform) {
  const sigset_t signals = TakeSignals();
  RNSIGN_TRY(CheckSetup(config.server, config.grants));  // Before the wait for the keys.
  const auto metrics = std::make_shared<Metrics>();
  SignerOptions options = config.signer;
  options.observer = metrics;
  RNSIGN_ASSIGN(const auto signer,
                platform ? Signer::Create(options, *std::move(platform)) : Signer::Create(options));
  RNSIGN_TRY(LoadKeys(config, *signer));
  const GpuLossWatch gpus(*signer);
  RNSIGN_ASSIGN(auto server, Server::Start(*signer, config.server, config.grants, metrics));
  Announce(config, *server);

  absl::StatusOr<int> received;
  while ((received = AwaitSignal(signals, config, gpus)).value_or(0) == SIGHUP) {
    const absl::Status status = Reload(config, reread(), *signer, *server);
    metrics->NoteReload(status.ok());
    status.ok()
        ? Log(Severity::kInfo, "reloaded")
        : Log(Severity::kError, "reload failed, and nothing has changed: ", status.message());
  }
  Log(Severity::kInfo, "stopping");
  server.reset();
  for (const EngineReport& engine : signer->Engines()) {
    if (engine.signatures + engine.failed_checks == 0) continue;
    Log(Severity::kInfo, engine.Label(), " made ", engine.signatures, " signatures, with ",
        engine.failed_checks, " failed checks");
  }
  return received.status();
}

}  // namespace rnsign::server
