// What the audit log says of a request.
#pragma once

#include <absl/status/status.h>
#include <absl/time/time.h>

#include <optional>
#include <string>

namespace rnsign::server {

// It owns its text, as a summary of refusals is written after the services are gone.
struct AuditRecord {
  absl::Time time;
  std::string caller;
  std::string origin;  // Not written: see `Caller`.
  std::string peer;
  std::string method;
  std::string key;
  uint32_t version = 0;  // 0 if the request named none and nothing was signed.
  std::string algorithm;
  size_t count = 0;
  size_t signed_count = 0;
  std::optional<std::string> digests_sha256;  // In hex; none if nothing was queued.
  absl::StatusCode outcome = absl::StatusCode::kOk;
  // In a summary, the requests that it stands for. `count` is then their sum, and all else is of
  // the last one.
  size_t repeats = 0;
};

}  // namespace rnsign::server
