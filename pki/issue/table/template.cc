#include "pki/issue/table/template.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

#include "core/text.h"
#include "pki/issue/table/heading.h"

namespace rnsign::issue {
namespace {

// As in 1.23457E+11.
bool IsRoundedNumber(std::string_view cell) {
  const size_t exponent = cell.find("E+");
  return exponent != cell.npos && absl::ascii_isdigit(cell.front()) &&
         absl::ascii_isdigit(cell.back()) &&
         cell.substr(0, exponent).find_first_not_of("0123456789.,") == cell.npos;
}

absl::StatusOr<std::string_view> ValueOf(std::string_view cell) {
  constexpr std::array<std::string_view, 7> kFailedFormulas = {
      "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"};
  // Exports write ="007" to keep a spreadsheet from dropping the zeros.
  if (cell.size() >= 3 && cell.starts_with("=\"") && cell.find('"', 2) == cell.size() - 1)
    cell = cell.substr(2, cell.size() - 3);
  // Columns can slip, so these two are not quoted.
  if (absl::StrContains(cell, "PRIVATE KEY")) return Invalid("the cell has a private key");
  if (cell.find_first_of("\r\n") != cell.npos) return Invalid("the cell has a line break");
  if (!IsPrintable(cell))
    return Invalid(Quote(cell), " is not printable text in UTF-8; save the table in that encoding");
  if (IsRoundedNumber(cell)) {
    return Invalid(Quote(cell),
                   " is a number that a spreadsheet has rounded; format the column as ",
                   "text, and enter it again");
  }
  if (std::ranges::count(kFailedFormulas, cell) > 0)
    return Invalid(Quote(cell), " is the error of a spreadsheet's formula");
  return cell;
}

}  // namespace

absl::StatusOr<std::vector<Template>> Template::Parse(std::string_view text,
                                                      std::optional<char> separator,
                                                      std::vector<std::string>& columns) {
  std::vector<Template> list(1);
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == separator) {
      list.emplace_back();
    } else if (c == '{') {
      const size_t end = text.find_first_of("{}", at + 1);
      if (end == text.npos || text[end] == '{') return Invalid("a { lacks its }");
      RNSIGN_TRY(list.back().AddGap(text.substr(at + 1, end - at - 1), columns));
      at = end;
    } else if (c == '}') {
      return Invalid("a } lacks its {");
    } else if (c != '\\') {
      list.back().texts_.back().push_back(c);
    } else if (at + 1 < text.size() && absl::ascii_ispunct(text[at + 1])) {
      list.back().texts_.back().push_back(text[++at]);
    } else {
      return Invalid("a backslash may come only before punctuation, as in \\, or \\{");
    }
  }
  for (Template& each : list) each.TrimEnds();
  return list;
}

absl::Status Template::AddGap(std::string_view name, std::vector<std::string>& columns) {
  name = absl::StripAsciiWhitespace(name);
  const bool is_optional = absl::ConsumeSuffix(&name, "?");
  if (ColumnKey(name).empty()) return Invalid("a pair of braces names no column");
  const size_t cell = std::ranges::find(columns, ColumnKey(name), ColumnKey) - columns.begin();
  if (cell == columns.size()) columns.emplace_back(name);
  gaps_.push_back({cell, Quote(name), is_optional});
  texts_.emplace_back();
  return absl::OkStatus();
}

void Template::TrimEnds() {
  absl::StripLeadingAsciiWhitespace(&texts_.front());
  absl::StripTrailingAsciiWhitespace(&texts_.back());
}

std::optional<std::string> Template::TakeLabel(char mark) {
  const size_t end = texts_.front().find(mark);
  if (end == std::string::npos) return std::nullopt;
  std::string label(absl::StripAsciiWhitespace(texts_.front().substr(0, end)));
  texts_.front().erase(0, end + 1);
  TrimEnds();
  return label;
}

std::string Template::Outline() const { return absl::StrJoin(texts_, "{}"); }

std::string Template::Columns() const {
  std::string text;
  for (const Gap& gap : gaps_)
    absl::StrAppend(&text, text.empty() ? "column " : " or ", gap.column);
  return text;
}

absl::StatusOr<std::optional<std::string>> Template::Fill(Cells cells, PartCheck check_part) const {
  const bool is_one_cell = gaps_.size() == 1 && texts_[0].empty() && texts_[1].empty();
  std::string text = texts_.front();
  for (size_t i = 0; i < gaps_.size(); ++i) {
    const Gap& gap = gaps_[i];
    const absl::StatusOr<std::string_view> value = ValueOf(cells[gap.cell]);
    absl::Status status = value.status();
    if (status.ok() && value->empty()) {
      if (gap.is_optional) return std::nullopt;
      status = Invalid("the cell is empty");
    }
    if (status.ok() && !is_one_cell) status = check_part(*value);
    if (!status.ok()) return Annotate(status, "column " + gap.column);
    absl::StrAppend(&text, *value, texts_[i + 1]);
  }
  return text;
}

}  // namespace rnsign::issue
