// Keys on their way into a signer, and what each may be used for.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/keys/private_key.h"
#include "signer/batch.h"

namespace rnsign {

struct NamedKey {
  std::string name;
  uint32_t version;
  PrivateKey key;
  std::chrono::system_clock::time_point created = std::chrono::system_clock::now();
};

// For all versions of a name.
struct KeyPolicy {
  std::vector<Algorithm> algorithms;  // Empty means all that the key can do.
  uint32_t active_version = 0;        // 0 means the highest.
  Purpose purpose = Purpose::kSign;
  // If true, a version whose JWK has a `kid` is published under that, and not under its thumbprint.
  std::optional<bool> keep_kid;

  bool operator==(const KeyPolicy&) const = default;
};

using KeyPolicies = std::map<std::string, KeyPolicy, std::less<>>;

}  // namespace rnsign
