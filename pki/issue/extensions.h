// What becomes of the extensions of a request, or of a certificate that is renewed.
#pragma once

#include "pki/issue/draft.h"
#include "pki/issue/profile.h"
#include "pki/issue/rules.h"

namespace rnsign::issue {

// Explains why no profile may copy it.
absl::Status CheckCanBeCopied(std::string_view oid);

// Whether rnsign or the profile decides it, whatever was asked for.
bool IsOursToWrite(std::string_view oid);

// Whether that profile has settings that write it.
bool IsGivenBy(const Profile& profile, std::string_view oid);

// Gives the draft those of the claims' extensions that are `listed`.
absl::Status CopyExtensions(const x509::Claims& claims, const std::vector<std::string>& listed,
                            Draft& draft);

}  // namespace rnsign::issue
