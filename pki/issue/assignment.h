// What the operator, and not the request, says of one certificate.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pki/issue/rules.h"
#include "pki/x509/certificate.h"

namespace rnsign::issue {

struct Assignment {
  // A value that cells of a table went into, and those cells' columns as in "column 'id'".
  struct Origin {
    std::string value, columns;
  };

  // Gives the claims views of this.
  void ApplyTo(x509::Claims& claims, const Findings& findings) const;
  // Names the columns of the value that a fault quotes.
  absl::Status BlameColumns(const absl::Status& fault) const;

  std::optional<std::string> subject;  // Whole DER.
  std::optional<std::vector<x509::AltName>> names;
  std::string file;
  bool takes_bare_key = false;

  std::string key_column;  // In the same form.
  std::vector<Origin> origins;
};

}  // namespace rnsign::issue
