#include "pki/issue/table/table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include "core/hash.h"
#include "pki/issue/rules.h"
#include "pki/issue/sources.h"
#include "pki/issue/table/heading.h"
#include "pki/issue/table/key_cell.h"
#include "pki/issue/table/repeats.h"

namespace rnsign::issue {
namespace {

constexpr size_t kMaxGroupBytes = size_t{256} << 10;

}  // namespace

// As it is kept in the spool.
struct Table::Row {
  static Row Take(der::Reader& rows) {
    der::Reader fields = rows.Enter(der::kSequence);
    Row row;
    fields.Require(absl::SimpleAtoi(fields.Take().content, &row.number), "a number is damaged");
    for (std::string* text : {&row.column, &row.fault, &row.der}) *text = fields.Take().content;
    while (!fields.empty()) row.cells.emplace_back(fields.Take().content);
    return row;
  }

  std::string Der() const {
    std::string fields = der::Write(der::kOctetString, absl::StrCat(number));
    for (const std::string* text : {&column, &fault, &der})
      fields += der::Write(der::kOctetString, *text);
    for (const std::string& cell : cells) fields += der::Write(der::kOctetString, cell);
    return der::Sequence(fields);
  }

  size_t number = 0;
  std::string column;  // "csr" or "public_key".
  std::string fault;
  std::string der;
  std::vector<std::string> cells;
};

class Table::Loader {
 public:
  Loader(Table& table, Heading heading, bool sets_names)
      : table_(table),
        sets_names_(sets_names),
        heading_(std::move(heading)),
        folder_(table.is_pipe_ ? "" : std::filesystem::path(table.path_).parent_path()) {}

  absl::Status Add(const CsvRow& cells) {
    if (cells.number == heading_.row || cells.is_empty()) return absl::OkStatus();
    Row row = Read(cells);
    if (cells.number < heading_.row) {
      if (row.der.empty()) return absl::OkStatus();
      return Invalid("row ", row.number,
                     " has a request or a key, and is above the row that names ",
                     "the columns, which is row ", heading_.row);
    }
    const absl::StatusOr<std::string> file = table_.templates_.FileName(row.cells);
    if (file.ok() && !file->empty()) {
      files_.Add(absl::AsciiStrToLower(*file), row.number, *file);
    } else if (file.ok() && sets_names_ && row.fault.empty()) {
      names_.Add(absl::StrJoin(row.cells, "\n"), row.number);
    }
    if (!row.der.empty()) objects_.Add(row.der, row.number);
    group_ += row.Der();
    // A fault's text has paths, which depend on how the table's own was written.
    row.fault.resize(std::min<size_t>(row.fault.size(), 1));
    hasher_.Update(AsBytes(row.Der()));
    const bool is_full = ++rows_ % kMaxPartsAtOnce == 0 || group_.size() >= kMaxGroupBytes;
    return is_full ? EndGroup() : absl::OkStatus();
  }

  absl::Status Finish() {
    if (rows_ == 0) return Invalid("it has no rows below the one that names the columns");
    // Such names are one file on Windows and macOS, even if their case differs.
    if (!files_.found().empty())
      return Invalid("these rows would share a file: ", files_.found().Text());
    if (!objects_.found().empty())
      table_.warnings_.push_back("these rows have the same request or key: " +
                                 objects_.found().Text());
    if (!names_.found().empty())
      table_.warnings_.push_back("these rows give the same names: " + names_.found().Text());
    RNSIGN_TRY(EndGroup());
    table_.fingerprint_ = absl::BytesToHexString(AsText(hasher_.Finish()));
    return absl::OkStatus();
  }

 private:
  Row Read(const CsvRow& given) const {
    const auto cell = [&](std::optional<size_t> place) -> std::string_view {
      return place && *place < given.cells.size() ? std::string_view(given.cells[*place]) : "";
    };
    const std::string_view csr = cell(heading_.csr), key = cell(heading_.public_key);
    Row row{given.number, heading_.csr && key.empty() ? "csr" : "public_key"};
    for (const size_t place : heading_.wanted) row.cells.emplace_back(cell(place));
    for (size_t place = heading_.width; place < given.cells.size(); ++place) {
      if (given.cells[place].empty()) continue;
      row.fault =
          absl::StrCat("column ", place + 1, " has no name, and yet is filled; a cell with ",
                       Quote({&heading_.delimiter, 1}), " in it needs quotes");
      return row;
    }
    absl::StatusOr<std::string> der = Invalid("the cell is empty");
    if (csr.empty() != key.empty()) der = ReadKeyCell(csr.empty() ? key : csr, folder_);
    if (!csr.empty() && !key.empty()) der = Invalid("column 'csr' is filled too; a row takes one");
    if (der.ok()) {
      row.der = *std::move(der);
    } else {
      row.fault = absl::StrCat("column '", row.column, "': ", der.status().message());
    }
    return row;
  }

  absl::Status EndGroup() {
    if (group_.empty()) return absl::OkStatus();
    table_.group_starts_.push_back(table_.group_starts_.back() + group_.size());
    return table_.spool_.Write(AsBytes(std::exchange(group_, {})));
  }

  Table& table_;
  bool sets_names_;
  Heading heading_;
  std::filesystem::path folder_;
  Repeats files_, names_, objects_;
  size_t rows_ = 0;
  std::string group_;
  Hasher hasher_{Hash::kSha256};
};

absl::StatusOr<std::unique_ptr<Table>> Table::Open(const TableOptions& options,
                                                   const std::filesystem::path& spool_folder) {
  RNSIGN_ASSIGN(RowTemplates templates, RowTemplates::Parse(options.templates));
  const bool is_pipe = IsPipe(options.path);
  RNSIGN_ASSIGN(const File file,
                is_pipe ? Spool(options.path, spool_folder) : File::OpenToRead(options.path));
  RNSIGN_ASSIGN(File spool, File::Temporary(spool_folder));
  std::unique_ptr<Table> table(new Table(options.path, std::move(templates), std::move(spool)));
  table->is_pipe_ = is_pipe;
  const auto load = [&]() -> absl::Status {
    RNSIGN_ASSIGN(const Heading heading, Heading::Find(file, table->templates_.columns()));
    const bool sets_names = !options.templates.subject.empty() || !options.templates.names.empty();
    if (!heading.csr && !sets_names)
      return Invalid("public keys come with no names, so give --subject or --san");
    Loader loader(*table, heading, sets_names);
    RNSIGN_TRY(ReadCsv(file, heading.delimiter, SIZE_MAX, [&](const CsvRow& row) {
      options.on_row(row.fraction_read);
      return loader.Add(row);
    }));
    return loader.Finish();
  };
  RNSIGN_TRY(Annotate(load(), "the table " + Quote(options.path)));
  return table;
}

Entry Table::EntryOf(Row row) const {
  Entry entry{.source = path_, .row = row.number};
  absl::StatusOr<Assignment> assignment = templates_.Assign(row.cells);
  if (!row.fault.empty()) assignment = Invalid(row.fault);
  if (!assignment.ok()) {
    entry.Reject(assignment.status().message());
    return entry;
  }
  assignment->takes_bare_key = row.column == "public_key";
  assignment->key_column = absl::StrCat("column '", row.column, "'");
  // A row is the same request wherever it stands in the table.
  row.number = 0;
  entry.sha256 = Sha256Hex(row.Der());
  entry.der = std::move(row.der);
  entry.assignment = std::make_shared<Assignment>(*std::move(assignment));
  return entry;
}

absl::StatusOr<std::vector<Part>> Table::Next() {
  std::vector<Part> parts;
  if (next_group_ + 1 == group_starts_.size()) return parts;
  const size_t start = group_starts_[next_group_], end = group_starts_[++next_group_];
  RNSIGN_ASSIGN(const std::string group, spool_.ReadAt(start, end - start));
  der::Fault fault;
  for (der::Reader rows(group, fault); !rows.empty();) {
    Row row = Row::Take(rows);
    if (fault) return absl::DataLossError("the table's temporary copy is damaged");
    Entry entry = EntryOf(std::move(row));
    entry.starts_source = start == 0 && parts.empty();
    entry.fraction_read = static_cast<double>(end) / static_cast<double>(group_starts_.back());
    parts.push_back({.source = path_, .is_pipe = is_pipe_, .decoded = std::move(entry)});
  }
  return parts;
}

}  // namespace rnsign::issue
