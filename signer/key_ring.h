// The keys that a signer serves, by name and version.
#pragma once

#include <map>
#include <memory>

#include "signer/batch.h"
#include "signer/signing_key.h"

namespace rnsign {

// The versions of one name. There is at least one.
struct KeyFamily {
  // Version 0 means the active one.
  absl::StatusOr<std::shared_ptr<SigningKey>> Find(uint32_t version) const;
  const std::shared_ptr<SigningKey>& Active() const;

  // Those that both the policy and this version allow, in the policy's order.
  std::vector<Algorithm> AlgorithmsOf(const SigningKey& key) const;
  // Explains why this version may not be used so.
  absl::Status Allows(const SigningKey& key, Purpose purpose, Algorithm algorithm) const;

  KeyInfo Describe() const;
  absl::StatusOr<PublicKeyInfo> Publish(uint32_t version) const;

  KeyPolicy policy;
  std::map<uint32_t, std::shared_ptr<SigningKey>> versions;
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
  absl::Status Add(std::shared_ptr<SigningKey> key);
  absl::Status Apply(const std::string& name, const KeyPolicy& policy);
  absl::Status CheckPurposes(const KeyRing& previous) const;

  std::map<std::string, KeyFamily, std::less<>> families_;
};

}  // namespace rnsign
