// The rows of a CSV file, through libcsv.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "core/file.h"

namespace rnsign::issue {

struct CsvRow {
  bool is_empty() const;

  size_t number = 1;  // As a spreadsheet counts: empty rows too, and not line breaks within cells.
  std::vector<std::string> cells;  // Without the white space around them.
  double fraction_read = 0;
};

// Visits the first `most_rows`, of a file in UTF-8 or UTF-16. A quote that leaves it unclear where
// a cell ends is an error, as rows could vanish into that cell.
absl::Status ReadCsv(const File& file, char delimiter, size_t most_rows,
                     absl::FunctionRef<absl::Status(const CsvRow&)> visit);

}  // namespace rnsign::issue
