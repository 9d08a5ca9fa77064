// Keys on their way into a signer, and what each may be used for.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/keys/certificate_chain.h"
#include "core/keys/private_key.h"
#include "signer/batch.h"

namespace rnsign {

struct NamedKey {
  std::string name;
  uint32_t version;
  PrivateKey key;
  std::chrono::system_clock::time_point created = std::chrono::system_clock::now();
  std::optional<Date> active_from;  // Until then it signs only for callers that name it.
  CertificateChain certificates;
};

// What verifiers may know of a version, and all that is left of a retired one.
struct PublishedKey {
  std::string name;
  uint32_t version;
  PublicKey key;
  VersionDates dates;
  CertificateChain certificates;
};

struct KeySet {
  std::vector<NamedKey> signing;
  std::vector<PublishedKey> retired;
};

// For all versions of a name.
struct KeyPolicy {
  std::vector<Algorithm> algorithms;  // Empty means all that the key can do.
  uint32_t active_version = 0;        // 0 means the highest whose time has come.
  Purpose purpose = Purpose::kSign;
  // If true, a version whose JWK has a `kid` is published under that, and not under its thumbprint.
  std::optional<bool> keep_kid;
  // Whether a server gives the JWK Set to anyone over HTTP, and for how long they may keep it.
  bool publish = false;
  size_t jwks_max_age_seconds = 300;

  bool operator==(const KeyPolicy&) const = default;
};

using KeyPolicies = std::map<std::string, KeyPolicy, std::less<>>;

}  // namespace rnsign
