// The keys that a signer serves, by name and version.
#pragma once

#include <map>
#include <memory>
#include <shared_mutex>

#include "signer/batch.h"
#include "signer/signing_key.h"

namespace rnsign {

// Safe to use from many threads.
class KeyRing {
 public:
  absl::Status Add(std::shared_ptr<SigningKey> key);
  // Version 0 means the highest.
  absl::StatusOr<std::shared_ptr<SigningKey>> Find(std::string_view name, uint32_t version) const;
  std::vector<KeyInfo> List() const;

 private:
  using Versions = std::map<uint32_t, std::shared_ptr<SigningKey>>;

  mutable std::shared_mutex mutex_;
  std::map<std::string, Versions, std::less<>> keys_;  // Guarded by `mutex_`.
};

}  // namespace rnsign
