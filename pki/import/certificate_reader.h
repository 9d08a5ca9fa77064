// Reads the certificates of a file or a folder of any size: PEM, DER or PKCS#7.
#pragma once

#include <absl/functional/function_ref.h>

#include <filesystem>

#include "pki/issue/entry.h"

namespace rnsign::import {

// Gets each object, or the reason why it cannot be read. An error of its own ends the reading.
using CertificateVisitor =
    absl::FunctionRef<absl::Status(const issue::Entry& place, absl::StatusOr<record::Summary>)>;

// It passes over `ours`, private keys beside certificates, and manifests in a folder.
absl::Status ReadCertificates(const std::string& path,
                              const std::vector<std::filesystem::path>& ours,
                              CertificateVisitor visit);

}  // namespace rnsign::import
