// The ways in which a run can go wrong. Each message is a line on stderr that starts "ptxrun: ".
#pragma once

#include <cstdint>
#include <sstream>
#include <string>

namespace ptxrun {

struct Hex {
  uint64_t value;
  friend std::ostream& operator<<(std::ostream& out, Hex hex) {
    return out << "0x" << std::hex << hex.value << std::dec;
  }
};

// Parts go by value, so that the interpreter's loops can keep them in registers.
// NOLINTBEGIN(performance-unnecessary-value-param)
template <class... Parts>
[[gnu::cold, gnu::noinline]] std::string Cat(Parts... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// Thrown when a kernel does something that faults on a GPU, or that is undefined there.
struct Fault {
  enum Kind : uint8_t { kIllegalAddress, kMisaligned, kUndefined };
  Kind kind;
  std::string message;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(Fault::Kind kind, Parts... parts) {
  throw Fault{kind, Cat(parts...)};
}
// NOLINTEND(performance-unnecessary-value-param)

void Report(const char* severity, const std::string& message);

// Ends the process, because ptxrun does not model something that the program needs.
[[noreturn]] void Unsupported(const std::string& what);

// Throws a Fault. With PTXRUN_LENIENT set, it only warns, once for each `place`.
void ReportUnwritten(const std::string& what, const std::string& place);

}  // namespace ptxrun
