#include "pki/x509/serial.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

#include "core/random.h"
#include "core/text.h"
#include "pki/x509/der.h"

namespace rnsign::x509 {
namespace {

// The top bits are 01, so it is positive and has no zero to drop.
std::string SerialAfter(uint64_t prefix, size_t prefix_bytes) {
  std::array<uint8_t, 20> serial{};
  FillRandom(std::span(serial).subspan(prefix_bytes));
  for (size_t i = prefix_bytes; i-- > 0; prefix >>= 8) serial.at(i) = static_cast<uint8_t>(prefix);
  serial[0] = (serial[0] & 0x3f) | 0x40;
  return std::string(AsText(serial));
}

}  // namespace

std::string RandomSerial() { return SerialAfter(0, 0); }

std::string OrderedSerial(absl::Time now) { return SerialAfter(absl::ToUnixMillis(now), 6); }

std::string SerialText(std::string_view serial) {
  if (serial.size() > 1 && serial[0] == 0) serial.remove_prefix(1);
  return absl::AsciiStrToUpper(absl::BytesToHexString(serial));
}

absl::StatusOr<std::string> ParseSerial(std::string_view text) {
  constexpr size_t kMaxDigits = 128;
  // Windows prints spaces between the bytes, but "01 02" is likelier to be two serials.
  constexpr int kLeastSpaces = 7;
  std::string digits = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text)), bytes;
  if (std::ranges::count(digits, ' ') >= kLeastSpaces) std::erase(digits, ' ');
  std::erase(digits, ':');
  digits = std::string(absl::StripPrefix(absl::StripPrefix(digits, "serial="), "0x"));
  if (digits.size() % 2 == 1) digits.insert(0, "0");
  if (digits.empty() || digits.size() > kMaxDigits || !absl::HexStringToBytes(digits, &bytes))
    return Invalid(Quote(text), " is not a serial number in hex");
  return der::NaturalContent(bytes);
}

}  // namespace rnsign::x509
