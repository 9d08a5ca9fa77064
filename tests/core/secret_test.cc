#include "core/secret.h"

#include <fstream>
#include <sstream>

#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

// The kernel's flags for the mapping that holds `data`, each between spaces. Empty if it gives
// none.
std::string MappingFlags(const void* data) {
  const auto address = reinterpret_cast<uintptr_t>(data);
  std::ifstream mappings("/proc/self/smaps");
  bool holds_it = false;
  for (std::string line; std::getline(mappings, line);) {
    uintptr_t start = 0, end = 0;
    char dash = 0;
    if (std::istringstream(line) >> std::hex >> start >> dash >> end && dash == '-')
      holds_it = start <= address && address < end;
    if (holds_it && line.starts_with("VmFlags:")) return line + " ";
  }
  return "";
}

TEST_CASE("Secrets of any size are left out of core dumps", "[core]") {
  const Bytes ordinary(32);
  if (MappingFlags(ordinary.data()).empty()) SKIP("this kernel does not describe its mappings");
  for (const size_t bytes : {size_t{32}, size_t{16} << 20}) {
    const SecretBytes secret(bytes);
    CHECK(Mentions(MappingFlags(&secret.front()), " dd "));
    CHECK(Mentions(MappingFlags(&secret.back()), " dd "));
  }
}

}  // namespace
}  // namespace rnsign::testing
