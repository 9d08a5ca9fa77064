// What one certificate is to say. Its views are of the request.
#pragma once

#include "pki/x509/certificate.h"

namespace rnsign::issue {

struct Draft {
  bool is_for_servers() const { return usage.Has(oid::kServerAuth); }

  std::string subject;          // Whole DER, as is the next.
  std::string_view public_key;  // The SubjectPublicKeyInfo.
  x509::SubjectKey key;
  std::vector<x509::AltName> names;
  x509::Usage usage;
  bool states_key_usage = true;  // A renewal may have none, like the old certificate.
  std::vector<x509::Extension> copied;
};

}  // namespace rnsign::issue
