// Holds a certificate's names to the profile and to the chain. Programs read names out of the
// subject too, so those are held to the same limits.
#pragma once

#include "pki/issue/draft.h"
#include "pki/issue/terms.h"

namespace rnsign::issue {

// The names in the draft's subject that OpenSSL holds to name constraints.
std::vector<x509::AltName> ConstrainedInSubject(const x509::DistinguishedName& subject,
                                                const Draft& draft);

// Needs: `subject` is the draft's.
absl::Status CheckNameLimits(const Terms& terms, const x509::DistinguishedName& subject,
                             const Draft& draft, const Findings& findings);

}  // namespace rnsign::issue
