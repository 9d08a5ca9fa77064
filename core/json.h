// JSON that holds users' text.
#pragma once

#include <nlohmann/json.hpp>

#include "core/status.h"

namespace rnsign {

// Copying, comparing and printing a value all recurse.
inline constexpr int kMaxJsonDepth = 64;

// Counts brackets outside strings, so that deep input is refused before any of it is built.
inline bool IsTooDeep(std::string_view json) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < json.size() && depth <= kMaxJsonDepth; ++i) {
    if (json[i] == '\\') {
      ++i;
    } else if (json[i] == '"') {
      quoted = !quoted;
    } else if (!quoted) {
      depth += int{json[i] == '[' || json[i] == '{'} - int{json[i] == ']' || json[i] == '}'};
    }
  }
  return depth > kMaxJsonDepth;
}

template <class Json>
absl::StatusOr<Json> ParseJson(std::string_view text,
                               const typename Json::parser_callback_t& watch = nullptr) {
  if (IsTooDeep(text)) return Invalid("it nests more than ", kMaxJsonDepth, " levels deep");
  Json value = Json::parse(text, watch, /*allow_exceptions=*/false);
  // The parser takes a zero byte for the end of the text.
  if (value.is_discarded() || text.find('\0') != text.npos) return Invalid("it is not valid JSON");
  return absl::StatusOr<Json>(std::in_place, std::move(value));
}

// One line. Bytes that are not UTF-8 become U+FFFD.
template <class Json>
std::string ToJsonText(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace rnsign
