// The CAs whose certificates a job renews, and the limits that those were under. Their dates do
// not matter.
#pragma once

#include "pki/issue/rules.h"
#include "pki/x509/certificate_file.h"
#include "pki/x509/name_constraints.h"

namespace rnsign::issue {

// One certificate of the file, with the limits of it and of its issuers there.
struct OldIssuer {
  absl::Status fault;  // Why it can have issued nothing, or why its limits cannot be known.
  std::vector<x509::Purposes> purposes;
  std::vector<x509::NameConstraints> constraints;
};

struct OldCa {
  static absl::StatusOr<OldCa> Load(const std::filesystem::path& path, const Findings& findings);

  // Null if none of these signed it.
  const OldIssuer* IssuerOf(const x509::Certificate& certificate) const;

  x509::CaCertificates certificates;
  std::vector<OldIssuer> issuers;  // One for each of those.
};

}  // namespace rnsign::issue
