// Locking secrets against swap, and the one warning that a process gives when it cannot.
#pragma once

#include <cstddef>

namespace rnsign {

// Past RLIMIT_MEMLOCK the lock fails, and the pages serve unlocked.
void LockPages(void* pages, size_t bytes);

// For when a private key has been read. Warns if a lock has failed, or if there is no room to lock
// a key's tables. It says nothing of later failures: those of a command with one key concern its
// input and its threads' working memory, which grow with the job and with the machine.
void WarnIfKeyIsUnlocked();

// For a process that holds any number of keys for long. From now on, any failure brings the
// warning.
void WarnWhenLockingFails();

}  // namespace rnsign
