// What one certificate is to say. Its views are of the request.
#pragma once

#include "pki/x509/certificate.h"
#include "pki/x509/times.h"

namespace rnsign::issue {

struct Draft {
  bool is_ca() const { return (usage.key_usage & x509::kKeyCertSign) != 0; }
  bool is_for_servers() const { return !is_ca() && usage.Has(oid::kServerAuth); }

  std::string subject;          // Whole DER, as is the next.
  std::string_view public_key;  // The SubjectPublicKeyInfo.
  x509::SubjectKey key;
  std::vector<x509::AltName> names;
  x509::Usage usage;
  bool states_key_usage = true;  // A renewal may have none, like the old certificate.
  std::vector<x509::Extension> copied;
  std::optional<x509::Period> period;  // If it is not the job's.
};

}  // namespace rnsign::issue
