// Serial numbers. Each is held as the content of its DER.
#pragma once

#include <absl/time/time.h>

#include <string>

#include "core/status.h"

namespace rnsign::x509 {

// Of 20 bytes, the most that RFC 5280 allows, and with 158 random bits.
std::string RandomSerial();
// The same length, with the time in milliseconds before 112 random bits. An index of such serials
// grows at its end, where random ones would rewrite a page of it each.
std::string OrderedSerial(absl::Time now);

// Hex in capitals, as OpenSSL prints it.
std::string SerialText(std::string_view serial);
// Hex, with or without colons between its bytes, and "0x" or "serial=" before them. A long one may
// have spaces for the colons.
absl::StatusOr<std::string> ParseSerial(std::string_view text);

}  // namespace rnsign::x509
