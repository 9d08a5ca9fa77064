// The syntax of host names, addresses, mailboxes and URIs. Each check says what is wrong.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/status.h"

namespace rnsign::x509 {

bool IsAscii(std::string_view text);
// The first byte that is neither an ASCII letter or digit nor in `punctuation`; empty if none is.
std::string_view FirstOutside(std::string_view text, std::string_view punctuation);

// Labels of letters, digits, hyphens and underscores. The first may be "*".
absl::Status CheckHostName(std::string_view text);
bool IsHostName(std::string_view text);

// Gives 4 bytes or 16.
std::optional<std::string> ParseIpAddress(std::string_view text);

// A dot-atom of RFC 5321 or, with `in_utf8`, of RFC 6531; then "@", and one host.
absl::Status CheckMailbox(std::string_view text, bool in_utf8 = false);

// RFC 3986.
absl::Status CheckUri(std::string_view text);
// What follows "//", without a user or a port. Empty if the URI has no such part.
std::optional<std::string_view> HostOfUri(std::string_view uri);

}  // namespace rnsign::x509
