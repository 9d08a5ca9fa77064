#include "pki/x509/syntax.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <arpa/inet.h>
#include <boost/url/parse.hpp>

#include <algorithm>

#include "core/text.h"

namespace rnsign::x509 {
namespace {

// Null for a host name. Most callers want no message, so none is made here.
const char* FaultOfHostName(std::string_view text) {
  if (text.empty()) return "is empty";
  if (text.size() > 253) return "is longer than 253 characters";
  if (!IsAscii(text)) return "is not ASCII; write it in Punycode, as xn--...";
  if (text.ends_with('.')) return "ends with a dot";
  absl::ConsumePrefix(&text, "*.");
  if (absl::StrContains(text, '*')) return "has a * that is not the whole of its first label";
  if (!FirstOutside(text, ".-_").empty())
    return "has a character other than letters, digits, dots, hyphens and underscores";
  for (const std::string_view label : absl::StrSplit(text, '.')) {
    if (label.empty()) return "has an empty label";
    if (label.size() > 63) return "has a label of more than 63 characters";
    if (label.starts_with('-') || label.ends_with('-'))
      return "has a label that starts or ends with a hyphen";
  }
  return nullptr;
}

}  // namespace

bool IsAscii(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

std::string_view FirstOutside(std::string_view text, std::string_view punctuation) {
  const auto* found = std::ranges::find_if_not(
      text, [&](char c) { return absl::ascii_isalnum(c) || absl::StrContains(punctuation, c); });
  return text.substr(found - text.begin(), 1);
}

absl::Status CheckHostName(std::string_view text) {
  const char* fault = FaultOfHostName(text);
  return fault == nullptr ? absl::OkStatus() : Invalid("its host name ", fault);
}

bool IsHostName(std::string_view text) { return FaultOfHostName(text) == nullptr; }

std::optional<std::string> ParseIpAddress(std::string_view text) {
  if (!FirstOutside(text, ".:").empty()) return std::nullopt;
  const bool v6 = absl::StrContains(text, ':');
  std::string bytes(v6 ? 16 : 4, '\0');
  if (inet_pton(v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), bytes.data()) != 1)
    return std::nullopt;
  return bytes;
}

absl::Status CheckMailbox(std::string_view text, bool in_utf8) {
  const size_t at = text.rfind('@');
  if (at == text.npos || at == 0) return Invalid("it is not of the form name@host");
  std::string local(text.substr(0, at)), host(text.substr(at + 1));
  if (in_utf8) {
    if (!IsPrintable(text)) return Invalid("it is not printable text");
    // Any other character may stand where a letter may.
    for (std::string* part : {&local, &host})
      std::ranges::replace_if(*part, std::not_fn(absl::ascii_isascii), 'a');
  }
  if (const std::string_view odd = FirstOutside(local, ".!#$%&'*+-/=?^_`{|}~"); !odd.empty())
    return Invalid("it has ", Quote(odd), " before its @");
  if (local.starts_with('.') || local.ends_with('.') || absl::StrContains(local, ".."))
    return Invalid("it has a stray dot before its @");
  if (host.starts_with('*')) return Invalid("its host name is a wildcard");
  return CheckHostName(host);
}

absl::Status CheckUri(std::string_view text) {
  if (const auto uri = boost::urls::parse_uri(text); uri.has_value()) {
    if (!uri->has_port() || uri->port_number() != 0) return absl::OkStatus();
    return Invalid("its port is not a number from 1 to 65535");
  }
  // The parser does not say why.
  if (const std::string_view odd = FirstOutside(text, "-._~:/?#[]@!$&'()*+,;=%"); !odd.empty())
    return Invalid("it has ", Quote(odd), ", which a URI must write as a % escape");
  if (boost::urls::make_pct_string_view(text).has_error())
    return Invalid("it has a % that two hexadecimal digits do not follow");
  if (boost::urls::parse_relative_ref(text).has_value()) return Invalid("it has no scheme");
  if (text.find_first_of("[]") != text.npos)
    return Invalid("it has a bracket that is not around an IPv6 address");
  return Invalid("its scheme, user, port or fragment does not follow RFC 3986");
}

std::optional<std::string_view> HostOfUri(std::string_view uri) {
  uri.remove_prefix(uri.find(':') + 1);
  if (!absl::ConsumePrefix(&uri, "//")) return std::nullopt;
  uri = uri.substr(0, uri.find_first_of("/?#"));
  uri.remove_prefix(uri.rfind('@') + 1);
  return uri.substr(0, uri.starts_with('[') ? uri.find(']') + 1 : uri.find(':'));
}

}  // namespace rnsign::x509
