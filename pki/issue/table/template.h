// Text with gaps for the cells of a row, as in "{id}.example.com". It is parsed before any cell is
// seen, so nothing in a cell is ever taken for syntax.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/status.h"

namespace rnsign::issue {

// One for each of the columns that the templates name.
using Cells = std::span<const std::string>;

class Template {
 public:
  // Explains why that cell may not be part of a longer value.
  using PartCheck = absl::FunctionRef<absl::Status(std::string_view cell)>;

  // Cuts the text at each `separator` that no backslash comes before, and adds new names to
  // `columns`.
  static absl::StatusOr<std::vector<Template>> Parse(std::string_view text,
                                                     std::optional<char> separator,
                                                     std::vector<std::string>& columns);

  // Takes off the text up to `mark`, and gives it without that. Nothing if a gap comes first.
  std::optional<std::string> TakeLabel(char mark);

  bool has_gaps() const { return !gaps_.empty(); }
  // With "{}" for each gap.
  std::string Outline() const;
  // As in "column 'id'". Empty if it has no gaps.
  std::string Columns() const;

  // Gives nothing if the cell of an optional gap, "{name?}", is empty.
  absl::StatusOr<std::optional<std::string>> Fill(Cells cells, PartCheck check_part) const;

 private:
  struct Gap {
    size_t cell;
    std::string column;
    bool is_optional;
  };

  absl::Status AddGap(std::string_view name, std::vector<std::string>& columns);
  void TrimEnds();

  std::vector<std::string> texts_{1};  // Around the gaps, so one more than those.
  std::vector<Gap> gaps_;
};

}  // namespace rnsign::issue
