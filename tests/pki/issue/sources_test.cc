#include "pki/issue/sources.h"

#include <catch2/generators/catch_generators.hpp>

#include <fstream>

#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

TEST_CASE("Sources give no byte that their fingerprint lacks", "[pki]") {
  const std::string block = ReadFile(DataFile("csrs/p256.csr"));
  std::string recorded;
  while (recorded.size() < 900'000) recorded += block;
  const auto with_tilde_at = [&](size_t at) { return std::string(recorded).replace(at, 1, "~"); };
  const std::optional<std::string> changed =
      GENERATE_REF(as<std::optional<std::string>>(), with_tilde_at(0), with_tilde_at(600'000),
                   with_tilde_at(recorded.size() - 1), recorded + "~",
                   recorded.substr(0, 256 << 10), "", std::nullopt);

  const TempFolder folder;
  const std::string path = folder.path() / "in.pem";
  std::ofstream(path) << recorded;
  issue::Sources sources = Must(issue::Sources::Open({path}, {}, folder.path()));
  std::filesystem::remove(path);
  if (changed) std::ofstream(path) << *changed;

  std::string given;
  auto parts = sources.Next();
  for (; parts.ok() && !parts->empty(); parts = sources.Next()) {
    for (const issue::Part& part : *parts) given += Must(part.bytes);
  }
  CHECK(Mentions(parts.status(), "in.pem' changed while the job ran"));
  CHECK(recorded.starts_with(given));
}

}  // namespace
}  // namespace rnsign::testing
