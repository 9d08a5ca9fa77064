// The signature algorithms, by their JOSE names (RFC 7518).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace rnsign {

// SHA-1 and SHA-224 exist for the published test vectors; no `Algorithm` uses them.
enum class Hash : uint8_t { kSha1, kSha224, kSha256, kSha384, kSha512 };
enum class Padding : uint8_t { kPkcs1, kPss };

// The numbers are those of `rnsign.v1.Algorithm`.
enum class Algorithm : uint8_t { kRs256 = 1, kRs384, kRs512, kPs256, kPs384, kPs512 };

struct AlgorithmInfo {
  Algorithm algorithm;
  std::string_view name;
  Padding padding;
  Hash hash;
};

inline constexpr std::array<AlgorithmInfo, 6> kAlgorithms = {{
    {Algorithm::kRs256, "RS256", Padding::kPkcs1, Hash::kSha256},
    {Algorithm::kRs384, "RS384", Padding::kPkcs1, Hash::kSha384},
    {Algorithm::kRs512, "RS512", Padding::kPkcs1, Hash::kSha512},
    {Algorithm::kPs256, "PS256", Padding::kPss, Hash::kSha256},
    {Algorithm::kPs384, "PS384", Padding::kPss, Hash::kSha384},
    {Algorithm::kPs512, "PS512", Padding::kPss, Hash::kSha512},
}};

constexpr const AlgorithmInfo& Describe(Algorithm algorithm) {
  return kAlgorithms.at(static_cast<size_t>(algorithm) - 1);
}

constexpr std::optional<Algorithm> AlgorithmFromNumber(int number) {
  for (const AlgorithmInfo& info : kAlgorithms) {
    if (static_cast<int>(info.algorithm) == number) return info.algorithm;
  }
  return std::nullopt;
}

constexpr std::optional<Algorithm> AlgorithmFromName(std::string_view name) {
  for (const AlgorithmInfo& info : kAlgorithms) {
    if (info.name == name) return info.algorithm;
  }
  return std::nullopt;
}

inline std::string JoinNames(std::span<const Algorithm> algorithms, std::string_view separator) {
  std::string names;
  for (const Algorithm algorithm : algorithms)
    names.append(names.empty() ? "" : separator).append(Describe(algorithm).name);
  return names;
}

}  // namespace rnsign
