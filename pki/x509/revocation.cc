#include "pki/x509/revocation.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <array>

#include "core/date.h"
#include "core/text.h"
#include "pki/x509/der.h"

namespace rnsign::x509 {
namespace {

// By number. The RFC does not use 7.
constexpr std::array<std::string_view, 11> kNames = {
    "unspecified",     "key_compromise",         "ca_compromise",    "affiliation_changed",
    "superseded",      "cessation_of_operation", "certificate_hold", "",
    "remove_from_crl", "privilege_withdrawn",    "aa_compromise"};

std::string LettersOf(std::string_view name) {
  std::string letters = absl::AsciiStrToLower(name);
  std::erase_if(letters, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return letters;
}

}  // namespace

std::string_view NameOf(Reason reason) {
  const auto number = static_cast<size_t>(reason);
  return number < kNames.size() ? kNames.at(number) : "";
}

absl::StatusOr<Reason> ParseReason(std::string_view text) {
  std::vector<std::string_view> choices;
  for (size_t number = 0; number < kNames.size(); ++number) {
    if (kNames.at(number).empty()) continue;
    if (LettersOf(choices.emplace_back(kNames.at(number))) == LettersOf(text))
      return static_cast<Reason>(number);
  }
  return Invalid("the reason ", Quote(text), " is not one of ", absl::StrJoin(choices, ", "));
}

std::string Revocation::ReasonDer() const {
  if (reason == Reason::kUnspecified) return "";
  return der::Write(der::kEnumerated, std::string(1, static_cast<char>(reason)));
}

std::string Revocation::Text() const {
  if (is_hold()) return "put on hold at " + TimeText(time);
  return absl::StrCat("revoked at ", TimeText(time), " (", NameOf(reason), ")");
}

}  // namespace rnsign::x509
