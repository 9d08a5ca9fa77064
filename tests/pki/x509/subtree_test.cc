#include "pki/x509/subtree.h"

#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

TEST_CASE("A network ends where its prefix says, within a byte too", "[pki]") {
  const auto holds = [](std::string_view network, std::string_view address) {
    return x509::Contains(Must(x509::ParseSubtree(absl::StrCat("IP:", network))),
                          {x509::AltName::kIp, x509::ParseIpAddress(address).value()});
  };
  CHECK_FALSE(holds("172.16.0.0/12", "172.15.255.255"));
  CHECK(holds("172.16.0.0/12", "172.16.0.0"));
  CHECK(holds("172.16.0.0/12", "172.31.255.255"));
  CHECK_FALSE(holds("172.16.0.0/12", "172.32.0.0"));
  CHECK(holds("fc00::/7", "fdff::1"));
  CHECK_FALSE(holds("fc00::/7", "fe00::1"));
  CHECK(holds("10.0.0.1", "10.0.0.1"));
  CHECK_FALSE(holds("10.0.0.1", "10.0.0.0"));
  CHECK(holds("0.0.0.0/0", "192.0.2.1"));
  CHECK_FALSE(holds("0.0.0.0/0", "::1"));
  CHECK_FALSE(x509::ParseSubtree("IP:10.0.0.0/33").ok());
}

}  // namespace
}  // namespace rnsign::testing
