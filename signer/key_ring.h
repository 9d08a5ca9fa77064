// The keys that a signer serves, by name and version.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "signer/batch.h"
#include "signer/signing_key.h"

namespace rnsign {

// What the JWK of a version says. A reload may change it, and yet keep the `SigningKey`.
struct VersionLabels {
  explicit VersionLabels(JwkLabels labels) : jwk(std::move(labels)) {}

  JwkLabels jwk;
  std::atomic<unsigned> algorithms_seen = 0;  // A bit for each that has been asked for.
};

// The versions of one name. There is at least one.
struct KeyFamily {
  // Version 0 means the active one.
  absl::StatusOr<std::shared_ptr<SigningKey>> Find(uint32_t version) const;
  const std::shared_ptr<SigningKey>& Active() const;

  // Those that both the policy and this version allow, in the policy's order.
  std::vector<Algorithm> AlgorithmsOf(const SigningKey& key) const;
  // Explains why this version may not be used so.
  absl::Status Allows(const SigningKey& key, Purpose purpose, Algorithm algorithm) const;

  // Logs what the version's JWK has against this use, the first time that it is asked for.
  void WarnOfLabels(const SigningKey& key, Algorithm algorithm) const;

  const JwkLabels& LabelsOf(const SigningKey& key) const { return labels.at(key.version())->jwk; }
  const std::string& KidOf(const SigningKey& key) const;

  KeyInfo Describe() const;
  absl::StatusOr<PublicKeyInfo> Publish(uint32_t version) const;

  KeyPolicy policy;
  std::map<uint32_t, std::shared_ptr<SigningKey>> versions;
  std::map<uint32_t, std::shared_ptr<VersionLabels>> labels;  // For each of `versions`.
};

// A signer replaces its ring as a whole, and never changes one that serves.
class KeyRing {
 public:
  // Checks the keys against the policies and each other. Of a ring that is to replace `previous`,
  // the unchanged keys keep their tables.
  static absl::StatusOr<KeyRing> Create(std::vector<NamedKey> keys, const KeyPolicies& policies,
                                        const KeyRing& previous = {});
  // This ring, and one more key.
  absl::StatusOr<KeyRing> With(NamedKey key) const;

  const std::map<std::string, KeyFamily, std::less<>>& families() const { return families_; }
  absl::StatusOr<const KeyFamily*> Find(std::string_view name) const;
  // Null if there is none.
  std::shared_ptr<SigningKey> Get(std::string_view name, uint32_t version) const;
  std::vector<KeyInfo> List() const;

 private:
  absl::Status Add(std::shared_ptr<SigningKey> key, JwkLabels labels);
  absl::Status Apply(const std::string& name, const KeyPolicy& policy);
  absl::Status CheckKids() const;
  absl::Status CheckPurposes(const KeyRing& previous) const;

  std::map<std::string, KeyFamily, std::less<>> families_;
};

}  // namespace rnsign
