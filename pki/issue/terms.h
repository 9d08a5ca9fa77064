// All that decides what a job's certificates say, checked against each other before any is signed.
#pragma once

#include "pki/issue/authority.h"
#include "pki/issue/old_ca.h"
#include "pki/issue/profile.h"

namespace rnsign::issue {

struct TermsOptions {
  std::filesystem::path ca_certificate;
  std::filesystem::path old_ca_certificate;  // If given, the inputs are certificates to renew.
  Profile profile;
  // A profile that nobody chose gives way to the CA's limits, and to what a renewal had.
  bool profile_was_chosen = true;
  bool keeps_lifetime = false;  // Whether a renewal lasts as long as the old certificate did.
  bool is_recorded = false;
  bool picks_renewals = false;  // Whether the record, and not the operator, chooses the inputs.
};

struct Terms {
  static absl::StatusOr<Terms> Settle(const TermsOptions& options, const PublicKey& key,
                                      Algorithm algorithm, absl::Time now, Rules rules);

  bool is_renewal() const { return !old_ca.certificates.empty(); }
  // Whether Apple's systems reject a server's certificate that lasts as long as these.
  bool are_too_long_for_apple() const;

  Rules rules = Rules::kCurrent;
  Algorithm algorithm = Algorithm::kRs256;
  absl::Time now;
  Authority authority;
  OldCa old_ca;
  Profile profile;
  bool keeps_usage = false;  // Whether a renewal has the old usage and names, and no others.
  bool keeps_lifetime = false;
  bool is_recorded = false;
  bool picks_renewals = false;
  x509::Period period;
  std::vector<std::string> warnings;
};

// Of what some verifiers would mind in the CAs of that profile.
void WarnOfCaProfile(const Profile& profile, const Findings& findings);

}  // namespace rnsign::issue
