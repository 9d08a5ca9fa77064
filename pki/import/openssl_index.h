// The lines of the index.txt of `openssl ca`, which easy-rsa keeps too.
#pragma once

#include "pki/record/summary.h"
#include "pki/x509/revocation.h"

namespace rnsign::import {

struct IndexLine {
  // Whether a file's first line has the outline of one.
  static bool Resembles(std::string_view line);
  static absl::StatusOr<IndexLine> Read(std::string_view line);

  record::Summary certificate;  // Without its issuer, which an index does not name.
  std::optional<x509::Revocation> revocation;
};

}  // namespace rnsign::import
