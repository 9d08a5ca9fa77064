// Half a signature, offered to a second thread.
#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <thread>

#include "core/secret.h"

namespace rnsign {

// Whichever thread claims it first runs it, so a helper that is slow to wake costs nothing.
class SideTask {
 public:
  explicit SideTask(absl::FunctionRef<void()> work) : work_(work) {}

  // For the helper.
  void Help() {
    if (claimed_.exchange(true)) return;
    work_();
    finished_ = true;
    WipeStack();
  }

  // For the owner, once it has done its own half. The halves take equally long, so it spins.
  void Join() {
    if (!claimed_.exchange(true)) {
      work_();
      return;
    }
    while (!finished_) std::this_thread::yield();
  }

 private:
  absl::FunctionRef<void()> work_;
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> finished_ = false;
};

}  // namespace rnsign
