#include "pki/issue/history.h"

#include <absl/strings/numbers.h>

#include <filesystem>

namespace rnsign::issue {

RequestId IdOfRequest(std::string_view sha256) {
  RequestId id = 0;
  return absl::SimpleHexAtoi(sha256.substr(0, 32), &id) ? id : 0;
}

size_t IdOfSource(std::string_view name) {
  return hash_value(std::filesystem::path(name).lexically_normal());
}

void History::Add(const PastEntry& entry) {
  lines.push_back({IdOfRequest(entry.sha256), IdOfSource(entry.source),
                   static_cast<uint32_t>(entry.position), entry.outcome});
  ++tally[entry.outcome];
  has_retries |= entry.is_retry;
}

}  // namespace rnsign::issue
