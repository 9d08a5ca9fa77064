// Guards the file of responses that a run is about to replace.
#pragma once

#include "pki/record/database.h"
#include "pki/x509/ocsp.h"

namespace rnsign::revocation {

// Refuses a file that is not of the form's CA and key, or that knows more than the record does, as
// it would if the record were an old backup or the wrong one.
absl::Status CheckMayReplace(const std::filesystem::path& path, const x509::ResponseForm& form,
                             record::Database& database, std::string_view issuer);

}  // namespace rnsign::revocation
