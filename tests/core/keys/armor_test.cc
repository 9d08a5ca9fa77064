#include "core/keys/armor.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/programs.h"

namespace rnsign::testing {
namespace {

std::string PublicPem() { return ReadFile(DataFile("keys/spki.pem")); }

TEST_CASE("Text around a PEM block is only text", "[core]") {
  const std::string text = GENERATE(
      "# BACK-END servers", "FRONT-END KEYS, BACK-END CERTIFICATES", "-----END OF MESSAGE-----",
      "-----BEGIN PGP SIGNED MESSAGE-----", "- BEGIN here, then -END there", "MIImail is a word",
      "Subject: OU=BACK-END team, CN=a.example.com", "Gr\xc3\xbc\xc3\x9f \xe2\x80\x94 END",
      "MIGRATION_NOTES_FOR_OPERATORS", "# 10あ0");
  const bool in_utf16 = GENERATE(false, true);
  const std::string file = absl::StrJoin({text, PublicPem(), text, PublicPem(), text}, "\n");
  CAPTURE(text, in_utf16);
  const auto objects = Must(Unarmor(AsBytes(in_utf16 ? ToUtf16(file, false) : file)));
  REQUIRE(objects.size() == 2);
  CHECK(objects[0].line == 2);
  for (const ArmoredObject& object : objects)
    CHECK(Must(object.der) == Must(Must(Unarmor(AsBytes(PublicPem()))).at(0).der));
}

TEST_CASE("What is left of a PEM block is reported, and its neighbours are read", "[core]") {
  const std::string pem = PublicPem();
  const size_t body = pem.find('\n') + 1, end = pem.find("-----END");
  const std::string remains = GENERATE_COPY(pem.substr(body), pem.substr(body + 130),
                                            pem.substr(body, end - body), pem.substr(0, end));
  const auto objects = Must(Unarmor(AsBytes(pem + remains + pem)));
  REQUIRE(objects.size() == 3);
  CHECK(objects[0].der.ok());
  CHECK(Mentions(objects[1].der.status(), "truncated"));
  CHECK(objects[2].der.ok());
}

TEST_CASE("A PEM body is read past what cannot be base64", "[core]") {
  const std::string line_end = GENERATE("\xe2\x80\x8b\n", "\xc2\xa0\n", "\\n\" \\\n\"", "\t\r\r\n");
  const auto objects = Must(Unarmor(AsBytes(absl::StrReplaceAll(PublicPem(), {{"\n", line_end}}))));
  REQUIRE(objects.size() == 1);
  CHECK(Must(objects[0].der) == Must(Must(Unarmor(AsBytes(PublicPem()))).at(0).der));
}

TEST_CASE("A PEM block is read whatever its label and its spaces", "[core]") {
  using Change = std::pair<std::string, std::string>;
  const auto [from, to] =
      GENERATE(Change{"PUBLIC KEY", "X.509 CERTIFICATE"}, Change{"PUBLIC KEY", "MY_THING"},
               Change{" ", "\xc2\xa0"}, Change{"-----", "-\xe2\x80\x94-"});
  const auto objects = Must(Unarmor(AsBytes(absl::StrReplaceAll(PublicPem(), {{from, to}}))));
  REQUIRE(objects.size() == 1);
  CHECK(Must(objects[0].der) == Must(Must(Unarmor(AsBytes(PublicPem()))).at(0).der));
}

TEST_CASE("A PEM block that is commented out or quoted is reported, and not read", "[core]") {
  const std::string mark = GENERATE("# ", "> ", "; ");
  const auto objects =
      Must(Unarmor(AsBytes(mark + absl::StrReplaceAll(PublicPem(), {{"\n", "\n" + mark}}))));
  REQUIRE(objects.size() == 1);
  CHECK(Mentions(objects[0].der.status(), "not base64"));
}

}  // namespace
}  // namespace rnsign::testing
