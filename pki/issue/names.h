// Which alternative names a certificate gets.
#pragma once

#include "pki/issue/draft.h"
#include "pki/issue/rules.h"
#include "pki/x509/distinguished_name.h"

namespace rnsign::issue {

// The common names that a client could take for a host or an address.
std::vector<x509::AltName> HostsIn(const x509::DistinguishedName& subject, bool single_labels);

// Turns the draft's names from those that were asked for into those that are written, and checks
// their form. Without `may_add`, none is written that was not asked for in just that way.
absl::Status SettleNames(const x509::DistinguishedName& subject, bool may_add, Draft& draft,
                         const Findings& findings);

}  // namespace rnsign::issue
