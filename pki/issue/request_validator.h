// Decides whether a request gets a certificate, and for which names.
#pragma once

#include "pki/issue/certificate_form.h"

namespace rnsign::issue {

// Immutable, so many threads may use it.
struct RequestValidator {
  // Fills the entry in, or rejects it.
  void Validate(Entry& entry) const;

  const Authority& authority;
  const Profile& profile;
  const CertificateForm& form;
  const CertificateFile* old_ca;  // If set, entries are certificates that it issued.
  absl::Time now;
};

}  // namespace rnsign::issue
