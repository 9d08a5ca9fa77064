#include "core/keys/key_file.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include "core/keys/armor.h"
#include "core/test_keys.h"
#include "tests/support/programs.h"

namespace rnsign::testing {
namespace {

absl::StatusOr<PrivateKey> Parse(std::string_view file) {
  return ParsePrivateKey(AsBytes(file), Permissive());
}
std::string KeyText(const char* name) { return ReadFile(DataFile("keys") / name); }

void RequireSameKey(const PrivateKey& key, const PrivateKey& reference) {
  REQUIRE(key.public_key().Pem() == reference.public_key().Pem());
  REQUIRE(key.prime_count() == reference.prime_count());
}

TEST_CASE("Every sample key file has its stated outcome", "[core]") {
  KeyFileOptions options = Permissive();
  options.allow_weak_keys = false;
  const std::string table = ReadFile(DataFile("expected.tsv"));
  size_t files = 0;
  for (const std::string_view line : absl::StrSplit(table, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> cells = absl::StrSplit(line, '\t');
    if (cells[0] == "file") continue;
    CAPTURE(cells[0]);
    const auto key = ParsePrivateKey(AsBytes(ReadFile(DataFile(cells[0]))), options);
    if (cells[1] == "accept") {
      RequireSameKey(Must(key), Must(LoadPrivateKey(DataFile(cells[2]))));
    } else {
      CHECK(Mentions(key.status(), cells[2]));
    }
    ++files;
  }
  REQUIRE(files == 29);
}

TEST_CASE("A key reads the same however it was saved", "[core]") {
  const std::string text = KeyText(
      GENERATE("pkcs1.pem", "encrypted-legacy-aes.pem", "cert-then-key.pem", "jwk-full.json"));
  const auto with_line_ends = [&](std::string_view end) {
    return absl::StrReplaceAll(text, {{"\n", end}});
  };
  std::vector<std::string> forms = {with_line_ends("\r\n"),
                                    with_line_ends("\r"),
                                    with_line_ends(" "),
                                    with_line_ends("  \n\n    "),
                                    "\xef\xbb\xbf" + text,
                                    ToUtf16(with_line_ends("\r\n"), false),
                                    ToUtf16(text, true),
                                    ToUtf16(text, false).substr(2),
                                    absl::Base64Escape(text) + "\n"};
  if (text.starts_with('-')) {
    forms.insert(forms.end(),
                 {"Bag Attributes\n  friendlyName: it's mine\n" + text + "\nThanks!\n",
                  "export KEY=\"" + with_line_ends("\\r\\n") + "\"", with_line_ends("\\\\n"),
                  absl::StrReplaceAll(nlohmann::json{{"private_key", text}}.dump(),
                                      {{"/", "\\/"}, {"=", "\\u003d"}}),
                  absl::StrReplaceAll(text, {{"-----", "\xe2\x80\x94\xe2\x80\x93"}}), text + text});
  } else {
    forms.push_back(R"({"keys": [{"kty": "EC"}, )" + text + "]}");
  }
  for (const std::string& form : forms) {
    CAPTURE(form.substr(0, 120));
    RequireSameKey(Must(Parse(form)), DataKey("pkcs1.pem"));
  }
}

TEST_CASE("Containers that OpenSSL writes are read", "[core]") {
  const TempFolder folder;
  const std::string command = GENERATE(
      "openssl rsa -traditional -outform DER", "openssl rsa -traditional -outform DER | base64",
      "openssl rsa -traditional -text", "openssl rsa -traditional -des3 $P",
      "openssl pkcs8 -topk8 -outform DER $P", "openssl pkcs8 -topk8 -scrypt $P",
      "openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES $P", "openssl pkcs12 -export -nocerts $P | base64",
      "openssl pkcs12 -export -nocerts -keypbe NONE -nomac $P",
      "cat; openssl ecparam -name prime256v1");
  const Output made =
      Shell(folder, "P='-passout pass:example-passphrase'; { " + command + "; } <$KEYS/pkcs1.pem");
  REQUIRE(made.status == 0);
  RequireSameKey(Must(Parse(made.out)), DataKey("pkcs1.pem"));
}

TEST_CASE("A key that cannot be used is refused with the cause", "[core]") {
  auto jwk = nlohmann::json::parse(KeyText("jwk-full.json"));
  const auto jwk_with = [](nlohmann::json key, const char* name, const nlohmann::json& value) {
    value.is_null() ? void(key.erase(name)) : void(key[name] = value);
    return key.dump();
  };
  const std::string pem = KeyText("pkcs1.pem");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "empty"},
      {" \r\n", "empty"},
      {"Hello, world.", "not PEM"},
      {KeyText("pkcs8.der").substr(0, 700), "truncated"},
      {pem.substr(200), "truncated"},
      {pem.substr(0, 97) + pem.substr(162), "truncated"},
      {KeyText("jwk-full.json").substr(0, 700), "truncated"},
      {pem + KeyText("rsa4096.pem"), "several"},
      {jwk_with(jwk, "d", nullptr), "public key"},
      {jwk_with(jwk, "kty", "EC"), "RSA"},
      {jwk_with(jwk, "n", 5), "base64url"},
      {jwk_with(jwk, "e", "AQ"), "exponent"},
      {jwk_with(jwk, "qi", "AQAB"), "inconsistent"},
      {jwk_with(jwk, "p", ""), "inconsistent"},
      {jwk_with(nlohmann::json::parse(KeyText("jwk-no-crt.json")), "d", "AQAB"), "inconsistent"},
      {"-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n-----END OPENSSH PRIVATE KEY-----",
       "ssh-keygen"}};
  for (const auto& [file, cause] : cases) {
    CAPTURE(file.substr(0, 120));
    CHECK(Mentions(Parse(file).status(), cause));
  }
  for (const char* name : {"encrypted-pkcs8.pem", "encrypted-legacy-aes.pem", "bundle.p12"}) {
    CHECK(Mentions(LoadPrivateKey(DataFile("keys") / name).status(), "--passphrase-file"));
    CHECK(Mentions(
        LoadPrivateKey(DataFile("keys") / name, {.passphrase = SecretBytes(3, 'x')}).status(),
        "passphrase is wrong"));
  }
  CHECK(Mentions(LoadPrivateKey("/dev/zero").status(), "1 MiB"));
}

TEST_CASE("A damaged key never loads as another key", "[core]") {
  const std::string der = KeyText("pkcs8.der");
  const PrivateKey reference = DataKey("pkcs1.pem");
  Random random;
  for (int round = 0; round < 200; ++round) {
    std::string damaged = der;
    char& byte = damaged[random.Below(der.size()).get_ui()];
    byte = static_cast<char>(byte ^ (1 << random.Below(8).get_ui()));
    const auto key = Parse(damaged);
    REQUIRE((!key.ok() || (key->public_key().modulus() == reference.public_key().modulus() &&
                           key->public_key().exponent() == 65537)));
  }
}

TEST_CASE("The primes of a three-prime key are recovered from d", "[core]") {
  const PrivateKey& key = TestKey(KeySize::k3072x3);
  BigInt order = 1;
  for (size_t i = 0; i < 3; ++i) order = lcm(order, key.Factor(i).prime - 1);
  RequireSameKey(Must(PrivateKey::Create(key.public_key(), {.d = Inverse(65537, order)})), key);
}

TEST_CASE("A key has the first size with room for it, and short primes get a warning", "[core]") {
  const auto key_of = [](std::initializer_list<size_t> lengths) {
    std::vector<BigInt> primes;
    for (const size_t bits : lengths)
      primes.push_back(PrimeFrom(PowerOfTwo(bits) - (BigInt(primes.size() + 1) << 64), -1));
    return Must(PrivateKey::FromPrimes(primes, 65537));
  };
  CHECK(key_of({688, 680, 680}).size() == KeySize::k2048x3);
  CHECK(key_of({688, 688, 680}).size() == KeySize::k3072x3);
  CHECK(key_of({689, 660, 660}).size() == KeySize::k3072x3);
  CHECK(key_of({688, 680, 680}).Warnings().empty());

  const PrivateKey crowded = key_of({512, 512, 512, 512});
  CHECK(crowded.size() == KeySize::k4096x4);
  CHECK(crowded.Warnings().at(0).starts_with("it has 4 primes; more than 3"));
  CHECK(key_of({896, 896, 256}).Warnings().at(0).starts_with("one of its primes has only 256"));
  CHECK(key_of({1448, 600}).Warnings().at(0).starts_with("one of its primes has only 600"));
  CHECK(key_of({1100, 948}).Warnings().empty());
  CHECK(TestKey(KeySize::kIrregular).size() == KeySize::kIrregular);
}

TEST_CASE("Validation finds composite, repeated and tiny factors", "[core]") {
  const BigInt p = TestKey(KeySize::k2048).Factor(0).prime;
  CHECK(Mentions(
      PrivateKey::FromPrimes({p, TestKey(KeySize::k1024).public_key().modulus()}, 65537).status(),
      "not prime"));
  CHECK(Mentions(PrivateKey::FromPrimes({p, p}, 65537).status(), "inconsistent"));
  CHECK(Mentions(PrivateKey::FromPrimes({p, 1'000'003}, 65537).status(), "unsafe"));
}

TEST_CASE("A key allows only the algorithms that suit it", "[core]") {
  CHECK(DataKey("pkcs1.pem").public_key().algorithms().size() == 6);
  CHECK(DataKey("rsa-pss-oid.pem").public_key().algorithms() ==
        std::vector{Algorithm::kPs256, Algorithm::kPs384, Algorithm::kPs512});
  CHECK(Mentions(DataKey("rsa1024.pem").public_key().Allows(Algorithm::kPs512), "too small"));

  const Output made =
      Shell(TempFolder(),
            "openssl genpkey -quiet -algorithm RSA-PSS -pkeyopt rsa_keygen_bits:1024 "
            "-pkeyopt rsa_pss_keygen_md:sha384 -pkeyopt rsa_pss_keygen_mgf1_md:sha384");
  CHECK(Must(Parse(made.out)).public_key().algorithms() == std::vector{Algorithm::kPs384});
}

TEST_CASE("Unusual keys come with a warning", "[core]") {
  CHECK(DataKey("pkcs1.pem").Warnings().empty());
  CHECK(Mentions(DataKey("modulus-2047.pem").Warnings().at(0), "2047"));
  CHECK(Mentions(DataKey("exponent-3.pem").Warnings().at(0), "exponent is 3"));
}

TEST_CASE("A passphrase file is read as editors save it", "[core]") {
  const TempFolder folder;
  WriteFile(folder / "p",
            GENERATE(as<std::string>(), " a b ", " a b \n", "\xef\xbb\xbf a b \r\nmore",
                     ToUtf16(" a b \r\n", false), ToUtf16(" a b ", true).substr(2)));
  REQUIRE(AsText(Must(LoadPassphrase(folder / "p"))) == " a b ");
}

TEST_CASE("A binary passphrase keeps every byte", "[core]") {
  const TempFolder folder;
  const std::string passphrase("\x81\0\xc3z\xfe", 5);
  WriteFile(folder / "p", passphrase);
  REQUIRE(AsText(Must(LoadPassphrase(folder / "p"))) == passphrase);
}

TEST_CASE("A damaged PEM block does not hide the next", "[core]") {
  const auto objects =
      Must(Unarmor(AsBytes(KeyText("cut-short.pem") + "\n" + KeyText("spki.pem"))));
  REQUIRE(objects.size() == 2);
  CHECK(Mentions(objects[0].der.status(), "truncated"));
  CHECK(objects[1].label == "PUBLIC KEY");
  CHECK(std::cmp_equal(objects[1].line, std::ranges::count(KeyText("cut-short.pem"), '\n') + 2));
  CHECK(objects[1].der.ok());
}

}  // namespace
}  // namespace rnsign::testing
