// A key as a file holds it, before its private numbers are validated.
#pragma once

#include <optional>
#include <vector>

#include "core/keys/armor.h"
#include "core/keys/decrypter.h"
#include "core/keys/private_key.h"

namespace rnsign {

struct KeyMaterial {
  PublicKey public_key;
  std::optional<PrivateNumbers> private_numbers;
  bool from_certificate = false;
};

// Reads a JSON Web Key, or the RSA keys of a set (RFC 7517). Gives nothing if `text` is neither.
absl::StatusOr<std::vector<KeyMaterial>> DecodeJwk(std::string_view text);

// Reads PKCS#1, PKCS#8, PKCS#12, a public key or a certificate, going by content and not by label.
// The objects of one file share a `decrypter`, and so its limits.
absl::StatusOr<std::vector<KeyMaterial>> DecodeDerKey(const ArmoredObject& object,
                                                      Decrypter& decrypter);

}  // namespace rnsign
