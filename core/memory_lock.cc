#include "core/memory_lock.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>

#include "core/log.h"

namespace rnsign {
namespace {

std::atomic<bool> a_lock_has_failed = false;
std::atomic<bool> every_failure_counts = false;

void WarnOfSwapOnce() {
  static std::atomic<bool> warned = false;
  if (warned.exchange(true)) return;
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const std::string cause =
      limit.rlim_cur == RLIM_INFINITY
          ? "the system refuses it; allow the call mlock"
          : absl::StrCat("the limit on locked memory is ", limit.rlim_cur >> 10,
                         " KiB; raise it with `ulimit -l` or systemd's LimitMEMLOCK");
  Log(Severity::kWarning, "keys cannot be locked in memory, and may be written to swap: ", cause,
      ", or turn swap off");
}

// A mapping that cannot be touched counts against the limit, and takes no memory.
bool CanLock(size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
  return pages != MAP_FAILED && munmap(pages, bytes) == 0;
}

}  // namespace

void LockPages(void* pages, size_t bytes) {
  if (mlock(pages, bytes) == 0) return;
  a_lock_has_failed = true;
  if (every_failure_counts) WarnOfSwapOnce();
}

void WarnIfKeyIsUnlocked() {
  constexpr size_t kTableBytes = 1 << 20;
  static const bool has_room = CanLock(kTableBytes);
  if (a_lock_has_failed || !has_room) WarnOfSwapOnce();
}

void WarnWhenLockingFails() { every_failure_counts = true; }

}  // namespace rnsign
