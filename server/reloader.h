// Reloads keys and grants when asked to, and when their files have changed. Each reload has a
// thread of its own, so a file that never answers holds up neither a later reload nor the server's
// end.
#pragma once

#include <future>
#include <list>

#include "core/mutex.h"
#include "server/key_loading.h"

namespace rnsign::server {

// It differs once any file that a reload reads has changed, through whatever links.
std::string StampOfFiles(const Config& config);

// For one thread.
class Reloader {
 public:
  using Reread = std::function<absl::StatusOr<Config>()>;

  // A reload that takes longer is reported, and the next does not wait for it. A passphrase
  // command's own time comes on top.
  static constexpr std::chrono::seconds kPatience{10};
  static constexpr size_t kMaxAtOnce = 8;

  // `stamp` was taken before the keys of `first` were read. Those had `certificate_errors`, which
  // therefore fail no reload.
  Reloader(const Config& first, std::string stamp, std::set<std::string> certificate_errors,
           Reread reread, Signer& signer, Server& server, Metrics& metrics);

  void Request() { is_requested_ = true; }
  // Starts a reload if one is due.
  void Poll(Time now);
  // From here on nothing is put in service. False if a reload is still reading: the destructor
  // would wait for it.
  bool Stop(Seconds patience);

 private:
  // These run on a reload's thread. Later reloads have higher numbers.
  void Reload(uint64_t number, bool only_if_changed);
  absl::Status Install(const Config& fresh, FoundKeys keys) RNSIGN_REQUIRES(mutex_);

  const Config first_;
  const std::set<std::string> first_certificate_errors_;
  const Reread reread_;
  Signer& signer_;
  Server& server_;
  Metrics& metrics_;

  Mutex mutex_;
  Config watched_ RNSIGN_GUARDED_BY(mutex_);  // The last that could be read.
  std::string stamp_ RNSIGN_GUARDED_BY(mutex_);
  uint64_t last_ended_ RNSIGN_GUARDED_BY(mutex_) = 0;
  bool is_stopped_ RNSIGN_GUARDED_BY(mutex_) = false;

  bool is_requested_ = false;
  bool is_overdue_ = false;
  Time last_began_ = std::chrono::steady_clock::now();
  uint64_t begun_ = 0;
  std::future<void> newest_;
  std::list<std::future<void>> overdue_;
};

}  // namespace rnsign::server
