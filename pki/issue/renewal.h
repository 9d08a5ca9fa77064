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

// Gives the draft as long a validity as the old certificate had, within the CA's.
absl::Status KeepLifetime(const Terms& terms, const x509::Certificate& old, Draft& draft,
                          const Findings& findings);

// Otherwise a daily job would renew it, and then its renewal, for nothing.
absl::Status CheckCanEndLater(const Terms& terms, const x509::Certificate& old);

// Whether a recorded job renews it under the CA that issued it, whose addresses then still hold.
bool StaysWithItsCa(const Terms& terms, const x509::Certificate& old);
// Copies a responder's mark and, if it `stays_with_ca`, those and its policies, unless the profile
// has its own.
void KeepExtensions(const Profile& profile, const x509::Certificate& old, bool stays_with_ca,
                    Draft& draft);

// Each purpose, key usage and name that the draft has and the old certificate was not good for, as
// text for a message. Empty if there is none.
std::string FindGains(const x509::Certificate& old, const OldIssuer& issuer, const x509::Usage& had,
                      const Draft& draft);

}  // namespace rnsign::issue
