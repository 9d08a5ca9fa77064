// Waits for the signals that reload or stop a command that serves.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <csignal>

namespace rnsign::cli {

// Handlers are used, and not a mask, so that threads that are already running need not block them.
class Signals {
 public:
  // From then on SIGHUP is noted, and does not end the process.
  static void CatchReload() {
    sem_init(&arrived_, 0, 0);
    std::signal(SIGHUP, Note);
  }
  // The same for SIGINT and SIGTERM. Needs: `CatchReload` has been called.
  static void CatchStop() {
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, Note);
  }
  // True for a reload, and false for a stop.
  static bool AwaitReload() {
    while (sem_wait(&arrived_) != 0) continue;
    return !is_stopped_;
  }

 private:
  static void Note(int number) {
    if (number != SIGHUP) is_stopped_ = true;
    sem_post(&arrived_);
  }

  static inline sem_t arrived_;
  static inline std::atomic<bool> is_stopped_ = false;
};

}  // namespace rnsign::cli
