// Takes the revocations and the numbers of CRLs into the record.
#pragma once

#include "pki/import/intake.h"
#include "pki/x509/certificate_file.h"

namespace rnsign::import {

// Each CRL of the file must be signed by one of `cas`. A CRL does not say when a certificate ends,
// so an entry counts only if the record has its certificate.
absl::Status ImportCrls(const std::string& path, const x509::CaCertificates& cas,
                        record::Database& database, Intake& intake);

}  // namespace rnsign::import
