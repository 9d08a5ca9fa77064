// Finds the row of a table that names its columns, and with it the table's delimiter.
#pragma once

#include <optional>

#include "pki/issue/table/csv.h"

namespace rnsign::issue {

// The same for "Public Key" and "public_key".
std::string ColumnKey(std::string_view name);

struct Heading {
  // It is the first row that names `csr` or `public_key`, and all of `wanted`.
  static absl::StatusOr<Heading> Find(const File& file, const std::vector<std::string>& wanted);

  char delimiter;
  size_t row;
  size_t width;  // Up to its last name.
  // Places in a row.
  std::optional<size_t> csr, public_key;
  std::vector<size_t> wanted;
};

}  // namespace rnsign::issue
