// From what a signer says of its keys to the objects of the token.
#pragma once

#include <span>
#include <string>

#include "client/agent/requests.h"
#include "signer/key_info.h"

namespace rnsign::agent {

// One version of a key, under one label.
struct OfferedVersion {
  std::string label;
  const KeyInfo* key = nullptr;
  PublicKeyInfo version;
};

struct Listing {
  // Its private key, unless the grant is read-only; its public key; and its certificate with the
  // issuers, if it has one. An issuer that several share is listed once.
  static absl::StatusOr<Listing> Of(std::span<const OfferedVersion> versions);

  std::string id;  // It changes whenever an object does.
  Reply reply;
  size_t versions = 0;
  size_t private_keys = 0;
  absl::Status flaw;  // Of the first version that could not be read. The others are still listed.
};

}  // namespace rnsign::agent
