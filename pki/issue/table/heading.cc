#include "pki/issue/table/heading.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "core/text.h"

namespace rnsign::issue {
namespace {

constexpr size_t kMaxTitleRows = 100;

size_t CountFilled(const CsvRow& row) {
  return row.cells.size() - std::ranges::count(row.cells, "");
}

std::string ListCells(const CsvRow& row) {
  constexpr size_t kMost = 20;
  std::vector<std::string> names;
  for (const std::string& cell : row.cells) {
    if (!cell.empty() && names.size() < kMost) names.push_back(Quote(cell));
  }
  return absl::StrJoin(names, ", ");
}

absl::StatusOr<std::optional<size_t>> FindColumn(const CsvRow& row, std::string_view name) {
  std::optional<size_t> place;
  for (size_t i = 0; i < row.cells.size(); ++i) {
    if (ColumnKey(row.cells[i]) != ColumnKey(name)) continue;
    if (place) return Invalid("row ", row.number, " names two columns ", Quote(name));
    place = i;
  }
  return place;
}

// NOT_FOUND for a row that names no column of keys.
absl::StatusOr<Heading> ReadHeading(const CsvRow& row, char delimiter,
                                    const std::vector<std::string>& wanted) {
  Heading heading{delimiter, row.number, row.cells.size()};
  RNSIGN_ASSIGN(heading.csr, FindColumn(row, "csr"));
  RNSIGN_ASSIGN(heading.public_key, FindColumn(row, "public_key"));
  if (!heading.csr && !heading.public_key) return absl::NotFoundError("");
  while (row.cells[heading.width - 1].empty()) --heading.width;
  for (const std::string& name : wanted) {
    RNSIGN_ASSIGN(const std::optional<size_t> place, FindColumn(row, name));
    if (!place) {
      return Invalid("a template names the column ", Quote(name), ", and the columns in row ",
                     row.number, " are ", ListCells(row));
    }
    heading.wanted.push_back(*place);
  }
  return heading;
}

absl::Status ExplainNoHeading(const File& file) {
  RNSIGN_ASSIGN(const std::string start, file.ReadAt(0, 4));
  if (start.empty()) return Invalid("the file is empty");
  if (start == "PK\3\4" || start == "\xd0\xcf\x11\xe0")
    return Invalid("it is a workbook or an archive; save the sheet as CSV in UTF-8");
  if (start.find('\0') != start.npos && !start.starts_with("\xff\xfe") &&
      !start.starts_with("\xfe\xff"))
    return Invalid("it has zero bytes; save it as CSV in UTF-8");
  return Invalid("none of its first ", kMaxTitleRows,
                 " rows names a column 'csr' or 'public_key', ",
                 "with commas, semicolons or tabs between the columns");
}

}  // namespace

std::string ColumnKey(std::string_view name) {
  std::string key = absl::AsciiStrToLower(name);
  std::erase_if(key, [](char c) { return absl::ascii_isspace(c) || c == '_' || c == '-'; });
  return key;
}

absl::StatusOr<Heading> Heading::Find(const File& file, const std::vector<std::string>& wanted) {
  std::optional<Heading> found;
  bool is_alone = true;  // A lone "CSR" may be a title, so a row with more beats it.
  absl::Status near_miss, unreadable;
  bool is_always_unreadable = true;
  for (const char delimiter : {',', ';', '\t'}) {
    const absl::Status status = ReadCsv(file, delimiter, kMaxTitleRows, [&](const CsvRow& row) {
      absl::StatusOr<Heading> heading = ReadHeading(row, delimiter, wanted);
      if (absl::IsInvalidArgument(heading.status()) && (near_miss.ok() || CountFilled(row) > 1))
        near_miss = heading.status();
      if (heading.ok() &&
          (!found || (CountFilled(row) > 1 && (is_alone || row.number < found->row)))) {
        found = *std::move(heading);
        is_alone = CountFilled(row) == 1;
      }
      return absl::OkStatus();
    });
    unreadable.Update(status);
    is_always_unreadable &= !status.ok();
  }
  if (found) return *std::move(found);
  RNSIGN_TRY(near_miss);
  if (!absl::IsInvalidArgument(unreadable)) RNSIGN_TRY(unreadable);
  absl::Status missing = ExplainNoHeading(file);
  if (!is_always_unreadable) return missing;
  return Invalid(missing.message(), " (reading stopped at ", unreadable.message(), ")");
}

}  // namespace rnsign::issue
