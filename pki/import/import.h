// Takes into the record what was issued without it. Importing anything twice changes nothing.
#pragma once

#include "pki/import/intake.h"

namespace rnsign::import {

struct ImportOptions {
  std::filesystem::path database;
  std::vector<std::string> inputs;  // Certificates, folders of them, manifests, indexes, CRLs.
  // The CA of an index or a CRL. If it is given, every certificate must be from a CA of this file.
  std::filesystem::path ca_certificate;
  std::filesystem::path output;  // Of a manifest. By default, the one beside it.
  Observer observer;
};

// What cannot be imported is no error here: it is counted, and the rest goes on.
absl::StatusOr<ImportCounts> Import(const ImportOptions& options);

}  // namespace rnsign::import
