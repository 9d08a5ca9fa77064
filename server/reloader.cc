#include "server/reloader.h"

#include <sys/stat.h>

#include <thread>

#include "core/file.h"
#include "core/log.h"
#include "server/policy/metrics.h"

namespace rnsign::server {
namespace {

using namespace std::chrono_literals;

// Files are taken to be whole only if they stay the same for this long.
constexpr auto kSettlingTime = 100ms;

void AppendStamp(const std::filesystem::path& path, int depth, std::string& stamp) {
  struct stat facts{};
  stat(path.c_str(), &facts);
  absl::StrAppend(&stamp, path.native(), " ", facts.st_mode, " ");
  if (S_ISREG(facts.st_mode)) {
    absl::StrAppend(&stamp, facts.st_ino, " ", facts.st_size, " ", facts.st_ctim.tv_sec, " ",
                    facts.st_ctim.tv_nsec, " ");
  } else if (S_ISDIR(facts.st_mode) && depth > 0) {
    for (const std::string& name : VisibleNames(path).value_or(std::vector<std::string>()))
      AppendStamp(path / name, depth - 1, stamp);
  }
}

bool HasEnded(const std::future<void>& reload) {
  return !reload.valid() || reload.wait_for(0s) == std::future_status::ready;
}

}  // namespace

std::string StampOfFiles(const Config& config) {
  std::string stamp;
  for (const std::string& path :
       {config.file, config.keys.files.passphrase_file, config.keys.folder})
    AppendStamp(path, /*depth=*/2, stamp);
  return stamp;
}

Reloader::Reloader(const Config& first, std::string stamp, std::set<std::string> certificate_errors,
                   Reread reread, Signer& signer, Server& server, Metrics& metrics)
    : first_(first),
      first_certificate_errors_(std::move(certificate_errors)),
      reread_(std::move(reread)),
      signer_(signer),
      server_(server),
      metrics_(metrics),
      watched_(first),
      stamp_(std::move(stamp)) {}

void Reloader::Poll(Time now) {
  std::erase_if(overdue_, HasEnded);
  const bool is_running = !HasEnded(newest_);
  const PassphraseCommand& command = first_.keys.files.passphrase_command;
  const auto patience =
      kPatience + std::chrono::seconds(command.words.empty() ? 0 : command.timeout_seconds);
  if (is_running && now - last_began_ < patience) return;
  if (is_running && !std::exchange(is_overdue_, true)) {
    metrics_.NoteReload(false);
    Log(Severity::kWarning, "a reload has not ended after ", patience.count(),
        " seconds; is one of its files a pipe, or on a disk that does not answer?");
  }
  const bool is_time = first_.keys.reload_seconds > 0 &&
                       now - last_began_ >= std::chrono::seconds(first_.keys.reload_seconds);
  if ((!is_requested_ && !is_time) || overdue_.size() + size_t{is_running} >= kMaxAtOnce) return;
  // After a warning, only a whole reload can tell that all is well again.
  const bool only_if_changed = !is_requested_ && !is_overdue_;
  if (is_running) overdue_.push_back(std::move(newest_));
  newest_ = std::async(std::launch::async, &Reloader::Reload, this, ++begun_, only_if_changed);
  last_began_ = now;
  is_requested_ = is_overdue_ = false;
}

bool Reloader::Stop(Seconds patience) {
  if (newest_.valid()) newest_.wait_for(patience);
  const MutexLock lock(mutex_);
  is_stopped_ = true;
  return HasEnded(newest_) && std::ranges::all_of(overdue_, HasEnded);
}

void Reloader::Reload(uint64_t number, bool only_if_changed) {
  MutexLock lock(mutex_);
  const Config watched = watched_;
  const std::string known = stamp_;
  lock.Unlock();
  const std::string stamp = StampOfFiles(watched);
  if (only_if_changed) {
    if (stamp == known) return;
    std::this_thread::sleep_for(kSettlingTime);
  }
  const absl::StatusOr<Config> fresh = reread_();
  auto keys = fresh.ok() ? ReadKeys(*fresh) : fresh.status();
  if (only_if_changed && StampOfFiles(watched) != stamp) return;  // Until the next look.

  lock.Lock();
  if (is_stopped_ || number < last_ended_) return;
  last_ended_ = number;
  const absl::Status status = keys.ok() ? Install(*fresh, *std::move(keys)) : keys.status();
  if (fresh.ok()) watched_ = *fresh;
  // A failure that is not the files' own fault may pass.
  stamp_ = status.ok() || absl::IsInvalidArgument(status) || absl::IsNotFound(status) ? stamp : "";
  metrics_.NoteReload(status.ok());
  status.ok() ? Log(Severity::kInfo, "reloaded")
              : Log(Severity::kError, "reload failed, and nothing has changed: ", status.message());
}

absl::Status Reloader::Install(const Config& fresh, FoundKeys keys) {
  if (fresh.grants.empty() != first_.grants.empty())
    return Invalid(
        "adding the first caller or removing the last changes who may sign at all, and needs a "
        "restart");
  RNSIGN_TRY(keys.CheckCertificates(first_certificate_errors_));
  RNSIGN_TRY(InstallKeys(std::move(keys.set), fresh, signer_));
  server_.Publish(fresh.grants);
  if (std::tie(fresh.server, fresh.signer, fresh.log_format, fresh.keys.reload_seconds) !=
      std::tie(first_.server, first_.signer, first_.log_format, first_.keys.reload_seconds))
    Log(Severity::kWarning,
        "settings other than keys and callers have changed, and need a restart");
  return absl::OkStatus();
}

}  // namespace rnsign::server
