#include "pki/issue/history.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <filesystem>

#include "core/json.h"

namespace rnsign::issue {

RequestId IdOfRequest(std::string_view sha256) {
  RequestId id = 0;
  return absl::SimpleHexAtoi(sha256.substr(0, 32), &id) ? id : 0;
}

size_t IdOfSource(std::string_view name) {
  std::error_code ignored;
  const std::filesystem::path here = std::filesystem::current_path(ignored);
  // A manifest cannot hold bytes that are not UTF-8, so they count as what it holds for them.
  return std::hash<std::string>()(
      ToJsonText(nlohmann::json((here / name).lexically_normal().native())));
}

size_t IdOfFile(std::string_view name) {
  return std::hash<std::string>()(absl::AsciiStrToLower(name));
}

void History::Add(const PastEntry& entry) {
  const size_t source = entry.position > 1 && !lines.empty() && !entry.is_retry
                            ? lines.back().source
                            : IdOfSource(entry.source);
  lines.push_back(
      {IdOfRequest(entry.sha256), source, static_cast<uint32_t>(entry.position), entry.outcome});
  files.push_back(IdOfFile(entry.file));
  if (!entry.serial.empty()) last_serial = entry.serial;
  ++tally[entry.outcome];
  has_retries |= entry.is_retry;
  has_last |= entry.is_last;
}

}  // namespace rnsign::issue
