// Preloaded into a program, this spoils its Nth call that changes a file. FAULT_AT is N. With
// FAULT=kill the process dies just before that call, or halfway through a write; with FAULT=fail
// the call finds the disk full.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

bool IsDue() {
  static std::atomic<int64_t> calls = 0;
  const char* number = std::getenv("FAULT_AT");
  return number != nullptr && ++calls == std::strtol(number, nullptr, 10);
}

int Spoil() {
  const char* fault = std::getenv("FAULT");
  dprintf(STDERR_FILENO, "a fault is injected\n");
  if (fault != nullptr && std::string_view(fault) == "kill") raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}

template <class Result = int, class... Arguments>
Result Real(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

template <class... Arguments>
int Step(const char* name, Arguments... arguments) {
  return IsDue() ? Spoil() : Real(name, arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

int open(const char* path, int flags, ...) {
  if ((flags & O_CREAT) == 0) return Real("open", path, flags);
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return Step("open", path, flags, mode);
}

ssize_t write(int file, const void* bytes, size_t count) {
  if (file <= STDERR_FILENO || !IsDue()) return Real<ssize_t>("write", file, bytes, count);
  Real<ssize_t>("write", file, bytes, count / 2);
  return Spoil();
}

int fsync(int file) { return Step("fsync", file); }
int fchmod(int file, mode_t mode) noexcept { return Step("fchmod", file, mode); }
int fchown(int file, uid_t user, gid_t group) noexcept { return Step("fchown", file, user, group); }
int mkdir(const char* path, mode_t mode) noexcept { return Step("mkdir", path, mode); }
int remove(const char* path) noexcept { return Step("remove", path); }
int rename(const char* from, const char* to) noexcept { return Step("rename", from, to); }

int renameat2(int here, const char* from, int there, const char* to, unsigned flags) noexcept {
  return Step("renameat2", here, from, there, to, flags);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
