#include "server/kms/names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "core/text.h"

namespace rnsign::server {
namespace {

constexpr size_t kMaxTextBytes = 1024;

absl::Status CheckLength(std::string_view what, std::string_view text) {
  if (text.size() <= kMaxTextBytes) return absl::OkStatus();
  return Invalid("the ", what, " is longer than the limit of ", kMaxTextBytes, " bytes");
}

// Also takes the white space after it.
bool TakeSymbol(std::string_view& text, std::string_view symbol) {
  if (!absl::ConsumePrefix(&text, symbol)) return false;
  text = absl::StripLeadingAsciiWhitespace(text);
  return true;
}

// Gives "" if there is none.
std::string TakeWord(std::string_view& text) {
  const bool quoted = text.starts_with('"');
  const size_t end =
      quoted ? text.find('"', 1) : std::min(text.find_first_of(" \t=!:<>()\""), text.size());
  if (end == text.npos) return "";
  const std::string_view word = quoted ? text.substr(1, end - 1) : text.substr(0, end);
  text = absl::StripLeadingAsciiWhitespace(text.substr(end + size_t{quoted}));
  return std::string(word);
}

// Fields may be written as protection_level or as protectionLevel.
std::string SnakeCase(std::string_view name) {
  std::string snake;
  for (const char c : name) {
    if (absl::ascii_isupper(c)) snake += '_';
    snake += absl::ascii_tolower(c);
  }
  return snake;
}

// In any case. A * in the pattern stands for any text.
bool FitsPattern(std::string_view value, std::string_view pattern) {
  const std::string lower = absl::AsciiStrToLower(value);
  const std::vector<std::string> parts = absl::StrSplit(absl::AsciiStrToLower(pattern), '*');
  std::string_view rest = lower;
  if (parts.size() == 1) return rest == parts.front();
  if (!absl::ConsumePrefix(&rest, parts.front()) || !absl::ConsumeSuffix(&rest, parts.back()))
    return false;
  for (const std::string& part : std::span(parts).subspan(1, parts.size() - 2)) {
    const size_t start = rest.find(part);
    if (start == rest.npos) return false;
    rest.remove_prefix(start + part.size());
  }
  return true;
}

// Every field but the name is an enumeration, whose zero stands for no value.
bool IsSet(std::string_view field, std::string_view value) {
  return field == "name" || !value.ends_with("_UNSPECIFIED");
}

}  // namespace

absl::StatusOr<KmsName> KmsName::Parse(std::string_view text, Level level) {
  constexpr std::array<std::string_view, 5> kCollections = {"projects", "locations", "keyRings",
                                                            "cryptoKeys", "cryptoKeyVersions"};
  RNSIGN_TRY(CheckLength("name", text));
  const auto collections = std::span(kCollections).first(static_cast<size_t>(level));
  const std::vector<std::string_view> parts = absl::StrSplit(text, '/');
  bool fits = parts.size() == 2 * collections.size();
  for (size_t i = 0; fits && i < collections.size(); ++i)
    fits = parts[2 * i] == collections[i] && !parts[2 * i + 1].empty();
  if (!fits)
    return Invalid("the name ", Quote(text), " is not ", absl::StrJoin(collections, "/*/"), "/*");

  KmsName name;
  if (level >= Level::kKey) name.key = parts[7];
  if (level == Level::kVersion && (!absl::SimpleAtoi(parts[9], &name.version) ||
                                   name.version == 0 || absl::StrCat(name.version) != parts[9])) {
    return Invalid("the version ", Quote(parts[9]), " is not a number from 1 up");
  }
  return name;
}

absl::StatusOr<KmsFilter> KmsFilter::Parse(std::string_view text, const KmsFields& example) {
  RNSIGN_TRY(CheckLength("filter", text));
  KmsFilter filter;
  for (std::string_view rest = absl::StripAsciiWhitespace(text); !rest.empty();) {
    const bool is_first = filter.clauses_.empty();
    if (is_first || !TakeSymbol(rest, "OR ")) {
      if (!is_first) TakeSymbol(rest, "AND ");
      filter.clauses_.emplace_back();
    }
    Test& test = filter.clauses_.back().emplace_back();
    test.is_negated = TakeSymbol(rest, "NOT ") || TakeSymbol(rest, "-");
    test.field = SnakeCase(TakeWord(rest));
    test.is_substring = TakeSymbol(rest, ":");
    const bool is_unequal = !test.is_substring && TakeSymbol(rest, "!=");
    test.is_negated ^= is_unequal;
    if (test.is_substring || is_unequal || TakeSymbol(rest, "=")) test.value = TakeWord(rest);
    if (test.value.empty() || !example.contains(test.field)) {
      return Invalid("the filter ", Quote(text), " is not supported: compare ",
                     absl::StrJoin(std::views::keys(example), ", "),
                     " by =, != or :, and join the tests with AND, OR and NOT");
    }
  }
  return filter;
}

bool KmsFilter::Matches(const KmsFields& fields) const {
  const auto holds = [&](const Test& test) {
    const std::string& value = fields.at(test.field);
    if (test.is_substring && test.value == "*") return test.is_negated != IsSet(test.field, value);
    return test.is_negated !=
           FitsPattern(value, test.is_substring ? "*" + test.value + "*" : test.value);
  };
  return std::ranges::all_of(clauses_,
                             [&](const auto& tests) { return std::ranges::any_of(tests, holds); });
}

absl::StatusOr<bool> IsDescending(std::string_view order_by) {
  std::string_view rest = absl::StripAsciiWhitespace(order_by);
  if (rest.empty() ||
      (TakeWord(rest) == "name" && (rest.empty() || rest == "asc" || rest == "desc")))
    return rest == "desc";
  return Invalid("the order ", Quote(order_by), " is not supported: use name, or name desc");
}

}  // namespace rnsign::server
