#include "pki/issue/allowed_name.h"

#include "pki/x509/syntax.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

using issue::AllowedName;

TEST_CASE("A network ends where its prefix says, within a byte too", "[pki]") {
  const auto holds = [](std::string_view network, std::string_view address) {
    return Must(AllowedName::Parse(absl::StrCat("IP:", network)))
        .Covers({x509::AltName::kIp, x509::ParseIpAddress(address).value()});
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
  CHECK_FALSE(AllowedName::Parse("IP:10.0.0.0/33").ok());
}

TEST_CASE("A URI's prefix ends between segments, and cannot be led out of", "[pki]") {
  const auto holds = [](std::string_view prefix, const char* uri) {
    return Must(AllowedName::Parse(absl::StrCat("URI:", prefix)))
        .Covers({x509::AltName::kUri, uri});
  };
  constexpr std::string_view kProd = "spiffe://example.com/ns/prod";
  for (const char* uri : {"spiffe://example.com/ns/prod", "spiffe://example.com/ns/prod/sa/db",
                          "SPIFFE://Example.COM/ns/prod/db"})
    CHECK(holds(kProd, uri));
  for (const char* uri : {"spiffe://example.com/ns/production", "spiffe://example.com/ns/Prod",
                          "spiffe://example.com", "spiffe://example.com/ns/prod/../admin",
                          "spiffe://example.com/ns/prod/%2E%2e/admin",
                          "spiffe://example.com/ns/prod/a?b", "https://example.com/ns/prod"})
    CHECK_FALSE(holds(kProd, uri));

  CHECK(holds("spiffe://example.com", "spiffe://example.com/a"));
  CHECK_FALSE(holds("spiffe://example.com", "spiffe://example.com.example.org/a"));
  CHECK_FALSE(holds("spiffe://example.com", "spiffe://example.com@example.org/a"));
  CHECK(holds("spiffe://example.com/ns/", "spiffe://example.com/ns/a"));
  CHECK_FALSE(holds("spiffe://example.com/ns/", "spiffe://example.com/ns/"));

  CHECK(holds("urn:example:device", "URN:EXAMPLE:device:7"));
  CHECK(holds("urn:uuid", "urn:uuid:f81d4fae-7dec-11d0-a765-00a0c91e6bf6"));
  CHECK_FALSE(holds("urn:example:device", "urn:example:devices:7"));
  CHECK_FALSE(holds("urn:example:device", "urn:example:Device:7"));
  for (const char* text : {"URI:spiffe://example.com/*", "URI:spiffe://", "URI:example.com:443"})
    CHECK_FALSE(AllowedName::Parse(text).ok());
}

}  // namespace
}  // namespace rnsign::testing
