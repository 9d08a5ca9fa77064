// What the record keeps of a certificate.
#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>
#include <vector>

#include "pki/x509/certificate.h"

namespace rnsign::record {

// From an index of `openssl ca` there is only the issuer, the serial, the end and the subject.
struct Summary {
  static absl::StatusOr<Summary> Of(std::string der);

  // Lets it be found by that name.
  void IndexName(std::string_view name);

  std::string der;
  std::string issuer;  // Whole DER.
  std::string authority_key_id;
  std::string serial;
  std::optional<absl::Time> not_before;
  absl::Time not_after;
  bool is_ca = false;
  std::string key_sha256;
  std::string subject, names;  // As printable text, with a name a line.
  std::vector<std::string> indexed_names;
};

// The same for each way of writing a key's algorithm, and for each exponent of an RSA modulus.
std::string KeySha256(std::string_view public_key);

// The form in which a name is indexed.
std::string IndexedForm(std::string_view name);

}  // namespace rnsign::record
