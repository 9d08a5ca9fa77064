// Which of a signer's keys an agent offers.
#pragma once

#include <set>

#include "client/agent/listing.h"
#include "client/client.h"

namespace rnsign::agent {

struct Catalog {
  // A module lists only what is offered, but a client could ask for anything.
  absl::Status Allows(const pkcs11::KeyReference& key) const;

  // Asks the signer, and may wait for it. It passes over what cannot be offered now.
  absl::StatusOr<Listing> Read(Client& signer) const;
  // A named key that cannot sign is an error here, and so is a token without one that can.
  absl::StatusOr<size_t> CountPrivateKeys(Client& signer) const;

  std::set<std::string, std::less<>> names;  // Empty means all that are granted.
  uint32_t version = 0;           // That which a name stands for; 0 means the active one.
  bool has_all_versions = false;  // Whether each that signs is also there as NAME/VERSION.
};

}  // namespace rnsign::agent
