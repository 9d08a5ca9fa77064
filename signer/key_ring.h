// The keys that a signer serves, by name and version.
#pragma once

#include "signer/batch.h"
#include "signer/key_family.h"

namespace rnsign {

// A signer replaces its ring as a whole, and never changes one that serves.
class KeyRing {
 public:
  // Checks the keys against the policies and each other. Of a ring that is to replace `previous`,
  // the unchanged keys keep their tables.
  static absl::StatusOr<KeyRing> Create(KeySet keys, const KeyPolicies& policies,
                                        const KeyRing& previous = {});
  // This ring, and one more key.
  absl::StatusOr<KeyRing> With(NamedKey key) const;

  const std::map<std::string, KeyFamily, std::less<>>& families() const { return families_; }
  absl::StatusOr<const KeyFamily*> Find(std::string_view name) const;
  // Null if there is none.
  const KeyVersion* FindVersion(std::string_view name, uint32_t version) const;
  // Null for a retired version too.
  std::shared_ptr<SigningKey> Get(std::string_view name, uint32_t version) const;
  std::vector<KeyInfo> List() const;

 private:
  absl::Status Add(NamedKey named, const KeyRing& previous);
  absl::Status Add(PublishedKey published, std::shared_ptr<SigningKey> signing_key);
  absl::Status Apply(const std::string& name, const KeyPolicy& policy);
  absl::Status CheckEachCanSign() const;
  absl::Status CheckKids() const;
  absl::Status CheckPurposes(const KeyRing& previous) const;

  std::map<std::string, KeyFamily, std::less<>> families_;
};

}  // namespace rnsign
