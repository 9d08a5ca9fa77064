// Decides whether a request gets a certificate, and what that says.
#pragma once

#include "pki/issue/certificate_form.h"

namespace rnsign::issue {

// Immutable, so many threads may use it.
struct RequestValidator {
  // Fills the entry in, or rejects it.
  void Validate(Entry& entry) const;

  const Terms& terms;
  const CertificateForm& form;
};

}  // namespace rnsign::issue
