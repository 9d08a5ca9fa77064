// Small things that many tests need.
#pragma once

#include <catch2/catch_test_macros.hpp>

#include <filesystem>
#include <string>
#include <vector>

#include "core/keys/key_file.h"

#define REQUIRE_OK(status) REQUIRE((status).ToString() == "OK")

namespace rnsign::testing {

#ifdef RNSIGN_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

using Bytes = std::vector<uint8_t>;

template <class T>
T Must(absl::StatusOr<T> result) {
  REQUIRE_OK(result.status());
  return *std::move(result);
}

// Ignores case.
bool Mentions(std::string_view text, std::string_view part);
inline bool Mentions(const absl::Status& status, std::string_view part) {
  return Mentions(status.message(), part);
}

Bytes FromHex(std::string_view hex);
std::string ToHex(ByteView bytes);
std::string ToUtf16(std::string_view ascii, bool big_endian);

std::string ReadFile(const std::filesystem::path& path);
void WriteFile(const std::filesystem::path& path, std::string_view contents);

// Of the source tree, or of the archive that this program was unpacked from.
std::filesystem::path ProjectRoot();
// Under tests/data.
std::filesystem::path DataFile(std::string_view name);
// Any key may be weak, or have the passphrase of tests/data.
KeyFileOptions Permissive();
PrivateKey DataKey(std::string_view name);

// OpenSSL's own RS256, RS384 or RS512 signature, from the key file.
Bytes OpenSslSignature(const std::filesystem::path& key, Algorithm algorithm,
                       std::string_view message);
Bytes DigestOf(Algorithm algorithm, std::string_view message);

class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// The library's log. Make one before the signer that it listens to, as it is not thread-safe
// itself.
class CapturedLog {
 public:
  CapturedLog();
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog();

  std::string text() const;

 private:
  struct Lines;
  std::shared_ptr<Lines> lines_;
};

// Seeded by Catch2, which prints the seed and takes it as --rng-seed.
class Random {
 public:
  Random();

  BigInt Below(const BigInt& bound) { return state_.get_z_range(bound); }
  // The values at which carries and reductions go wrong, and then random ones: `count` in all.
  std::vector<BigInt> EdgeThenRandomBelow(const BigInt& bound, size_t count);

 private:
  gmp_randclass state_{gmp_randinit_default};
};

// The nearest prime at or beyond `start`, going up (+1) or down (-1), that suits the exponent.
BigInt PrimeFrom(BigInt start, int direction, uint64_t exponent = 65537);

}  // namespace rnsign::testing
