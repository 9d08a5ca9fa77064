// What the operator, and not the request, says of one certificate.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pki/x509/alt_name.h"

namespace rnsign::issue {

struct Assignment {
  // A value that cells of a table went into, and those cells' columns as in "column 'id'".
  struct Origin {
    std::string value, columns;
  };

  std::optional<std::string> subject;  // Whole DER.
  std::optional<std::vector<x509::AltName>> names;
  std::string file;
  bool takes_bare_key = false;

  std::string key_column;  // In the same form.
  std::vector<Origin> origins;
};

}  // namespace rnsign::issue
