// Keeps a renewed certificate from granting more than the old one did.
#pragma once

#include "pki/issue/draft.h"
#include "pki/issue/terms.h"

namespace rnsign::issue {

// What the certificate was good for: its own usage, within the purposes of its chain. Where it has
// no key usage, all bits are set.
absl::StatusOr<x509::Usage> UsageOf(const x509::Certificate& old, const OldIssuer& issuer);

// As much of that as the new CA may issue.
absl::StatusOr<x509::Usage> KeepUsage(const Terms& terms, const x509::Certificate& old,
                                      x509::Usage had, const Findings& findings);

// Each purpose, key usage and name that the draft has and the old certificate was not good for, as
// text for a message. Empty if there is none.
std::string FindGains(const x509::Certificate& old, const OldIssuer& issuer, const x509::Usage& had,
                      const Draft& draft);

}  // namespace rnsign::issue
