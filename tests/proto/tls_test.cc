#include "proto/tls.h"

#include <absl/strings/str_split.h>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/helpers.h"
#include "tests/support/threads.h"

namespace rnsign::testing {
namespace {

TEST_CASE("Threads that refresh together renew a certificate once", "[proto]") {
  const TempFolder folder;
  const TlsFiles files{folder / "tls.crt", folder / "tls.key"};
  const auto install = [&](const std::string& name) {
    WriteFile(files.certificate, ReadFile(DataFile("ca/" + name + ".crt")));
    WriteFile(files.key, ReadFile(DataFile("ca/" + name + ".key")));
  };
  const CapturedLog log;
  install("rsa2048-ca");
  const auto tls = Must(Tls::Load(files));
  install("rsa3072-intermediate");
  const int64_t renewed_expiry = Must(Tls::Load(files))->expiry();
  REQUIRE(tls->expiry() != renewed_expiry);

  std::atomic<int> renewed = 0;
  const auto refresh = [&] {
    tls->Refresh();
    renewed += int{tls->expiry() == renewed_expiry};
  };
  RunTogether({refresh, refresh, refresh, refresh});
  CHECK(renewed == 4);
  const std::vector<std::string> around = absl::StrSplit(log.text(), "reloaded");
  CHECK(around.size() == 2);
}

TEST_CASE("Half of a TLS identity is refused, and not left out", "[proto]") {
  const TlsFiles files = GENERATE(TlsFiles{.certificate = DataFile("ca/rsa2048-ca.crt")},
                                  TlsFiles{.key = DataFile("ca/rsa2048-ca.key")});
  CHECK(Mentions(Tls::Load(files).status(), "a certificate and its key together"));
}

}  // namespace
}  // namespace rnsign::testing
