// A function that runs on a thread of its own whenever it is asked for.
#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

#include "core/mutex.h"

namespace rnsign {

// Safe to use from many threads, apart from `Join`.
class BackgroundTask {
 public:
  explicit BackgroundTask(std::function<void(const std::stop_token&)> body)
      : body_(std::move(body)), thread_([this](const std::stop_token& stop) { Serve(stop); }) {}

  // A whole run follows, unless the task is stopped. Requests that wait together share one.
  void Request() {
    const MutexLock lock(mutex_);
    requested_ = true;
    changed_.notify_one();
  }

  // No new run begins. Returns whether one is still under way.
  bool Stop() {
    thread_.request_stop();
    const MutexLock lock(mutex_);
    return running_;
  }

  // Needs: `Stop`.
  void Join() {
    if (thread_.joinable()) thread_.join();
  }

 private:
  void Serve(const std::stop_token& stop) {
    MutexLock lock(mutex_);
    while (changed_.wait(lock, stop, [&]() RNSIGN_REQUIRES(mutex_) { return requested_; }) &&
           !stop.stop_requested()) {
      requested_ = false;
      running_ = true;
      lock.Unlock();
      body_(stop);
      lock.Lock();
      running_ = false;
    }
  }

  const std::function<void(const std::stop_token&)> body_;
  Mutex mutex_;
  bool requested_ RNSIGN_GUARDED_BY(mutex_) = false;
  bool running_ RNSIGN_GUARDED_BY(mutex_) = false;
  std::condition_variable_any changed_;
  std::jthread thread_;
};

}  // namespace rnsign
