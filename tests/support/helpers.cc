#include "tests/support/helpers.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <catch2/catch_get_random_seed.hpp>
#include <openssl/pem.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/hash.h"

namespace rnsign::testing {

bool Mentions(std::string_view text, std::string_view part) {
  UNSCOPED_INFO("looking for \"" << part << "\" in: " << text);
  return absl::StrContainsIgnoreCase(text, part);
}

Bytes FromHex(std::string_view hex) {
  std::string bytes;
  RNSIGN_CHECK(absl::HexStringToBytes(hex, &bytes));
  return {bytes.begin(), bytes.end()};
}

std::string ToHex(ByteView bytes) { return absl::BytesToHexString(AsText(bytes)); }

std::string ToUtf16(std::string_view ascii, bool big_endian) {
  std::string wide = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char c : ascii) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

void WriteFile(const std::filesystem::path& path, std::string_view contents) {
  create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << contents;
}

std::filesystem::path ProjectRoot() {
  const auto archive = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  return exists(archive / "tests/data") ? archive : RNSIGN_SOURCE_DIR;
}

std::filesystem::path DataFile(std::string_view name) {
  return ProjectRoot() / "tests/data" / name;
}

KeyFileOptions Permissive() {
  const ByteView passphrase = AsBytes("example-passphrase");
  return {.passphrase = SecretBytes(passphrase.begin(), passphrase.end()), .allow_weak_keys = true};
}

PrivateKey DataKey(std::string_view name) {
  return Must(LoadPrivateKey(DataFile("keys") / name, Permissive()));
}

Bytes DigestOf(Algorithm algorithm, std::string_view message) {
  Bytes digest(DigestBytes(algorithm));
  RNSIGN_CHECK(EVP_Q_digest(nullptr, Describe(Describe(algorithm).hash).name, nullptr,
                            message.data(), message.size(), digest.data(), nullptr) == 1);
  return digest;
}

Bytes OpenSslSignature(const std::filesystem::path& key, Algorithm algorithm,
                       std::string_view message) {
  const Owned<BIO, BIO_free> file(BIO_new_file(key.c_str(), "r"));
  const EvpKey loaded(PEM_read_bio_PrivateKey(file.get(), nullptr, nullptr, nullptr));
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  REQUIRE(EVP_DigestSignInit_ex(context.get(), nullptr, Describe(Describe(algorithm).hash).name,
                                nullptr, nullptr, loaded.get(), nullptr) == 1);
  Bytes signature(EVP_PKEY_get_size(loaded.get()));
  size_t length = signature.size();
  REQUIRE(EVP_DigestSign(context.get(), signature.data(), &length, AsBytes(message).data(),
                         message.size()) == 1);
  return signature;
}

TempFolder::TempFolder() {
  std::string name = std::filesystem::temp_directory_path() / "rnsign-test-XXXXXX";
  RNSIGN_CHECK(mkdtemp(name.data()) != nullptr);
  path_ = name;
}

TempFolder::~TempFolder() { remove_all(path_); }

Random::Random() { state_.seed(Catch::getSeed()); }

std::vector<BigInt> Random::EdgeThenRandomBelow(const BigInt& bound, size_t count) {
  const size_t bits = BitLength(bound - 1);
  std::vector<BigInt> values = {bound - 1,
                                PowerOfTwo(bits - 1) - 1,
                                0,
                                1,
                                2,
                                bound - 2,
                                PowerOfTwo(bits - 1),
                                PowerOfTwo(bits / 2) - 1,
                                (PowerOfTwo(bits / 2 - 1) - 1) << (bits / 2)};
  while (values.size() < count) values.push_back(Below(bound));
  values.resize(count);
  return values;
}

BigInt PrimeFrom(BigInt start, int direction, uint64_t exponent) {
  while (mpz_probab_prime_p(start.get_mpz_t(), 1) == 0 || gcd(start - 1, BigInt(exponent)) != 1)
    start += direction;
  return start;
}

}  // namespace rnsign::testing
