// The versions of one named key: which of them signs at a given time, and how they are published.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "signer/signing_key.h"

namespace rnsign {

// A reload makes this anew, as its files may have changed, and yet keeps the `SigningKey`.
struct KeyVersion {
  bool is_retired() const { return signing_key == nullptr; }
  std::string Label() const { return VersionLabel(name, number); }

  std::string name;
  uint32_t number;
  PublicKey public_key;
  std::string fingerprint;
  VersionDates dates;
  CertificateChain certificates;
  std::shared_ptr<SigningKey> signing_key;
  mutable std::atomic<unsigned> algorithms_seen = 0;  // A bit for each that has been asked for.
};

// At least one version is not retired.
struct KeyFamily {
  const std::string& name() const { return versions.begin()->second->name; }

  // The version that the policy names, or else the highest whose time has come. It depends on
  // nothing but the files and the time, so replicas switch together without talking.
  const KeyVersion& Active(Date now = DateNow()) const;
  // When the active version will next change by itself, if ever.
  std::optional<Date> NextActivation(Date now = DateNow()) const;
  // Version 0 means the active one.
  absl::StatusOr<const KeyVersion*> Find(uint32_t version, Date now = DateNow()) const;
  VersionState StateOf(const KeyVersion& version, Date now = DateNow()) const;

  // Those that both the policy and this version's key allow, in the policy's order.
  std::vector<Algorithm> AlgorithmsOf(const KeyVersion& version) const;
  // Explains why this version may not be used so.
  absl::Status Allows(const KeyVersion& version, Purpose purpose, Algorithm algorithm) const;
  // Logs what the version's JWK has against this use, the first time that it is asked for.
  void WarnOfLabels(const KeyVersion& version, Algorithm algorithm) const;

  const std::string& KidOf(const KeyVersion& version) const;
  std::string JwkOf(const KeyVersion& version) const;
  // Of every version, the active one first.
  std::string Jwks(Date now = DateNow()) const;

  KeyInfo Describe(Date now = DateNow()) const;
  absl::StatusOr<PublicKeyInfo> Publish(uint32_t version, Date now = DateNow()) const;

  KeyPolicy policy;
  std::map<uint32_t, std::shared_ptr<const KeyVersion>> versions;
};

}  // namespace rnsign
