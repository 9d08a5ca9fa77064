// Propagating errors, and stopping on broken invariants.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

// Stops the process. For bugs only, never for input. Unlike `assert`, it is always on.
#define RNSIGN_CHECK(condition) \
  ((condition) ? void() : ::rnsign::CheckFailed(#condition, __FILE__, __LINE__))

// Returns from the calling function if `status` is an error.
#define RNSIGN_TRY(status)                                           \
  do {                                                               \
    if (absl::Status tried_ = (status); !tried_.ok()) return tried_; \
  } while (false)

// Moves the value of a StatusOr into `target`, or returns its error.
#define RNSIGN_ASSIGN(target, result) RNSIGN_ASSIGN_VIA(RNSIGN_JOIN(or_, __LINE__), target, result)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define RNSIGN_ASSIGN_VIA(holder, target, result) \
  auto holder = (result);                         \
  if (!holder.ok()) return holder.status();       \
  target = *std::move(holder)
// NOLINTEND(bugprone-macro-parentheses)
#define RNSIGN_JOIN(a, b) RNSIGN_JOIN_EXPANDED(a, b)
#define RNSIGN_JOIN_EXPANDED(a, b) a##b

namespace rnsign {

[[noreturn]] inline void CheckFailed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
  std::abort();
}

template <class... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Puts "`context`: " before an error's message.
inline absl::Status Annotate(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace rnsign
