#include "pki/issue/table/csv.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "core/text.h"

#ifdef RNSIGN_HAS_LIBCSV
#include <csv.h>
#endif

namespace rnsign::issue {

bool CsvRow::is_empty() const { return std::ranges::all_of(cells, &std::string::empty); }

#ifdef RNSIGN_HAS_LIBCSV
namespace {

constexpr size_t kChunkBytes = size_t{64} << 10;
constexpr size_t kMaxRowBytes = size_t{1} << 20;
constexpr uint8_t kStrictly = CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL;

// Also drops what cannot be seen in a spreadsheet: a no-break space, a zero-width space, a byte
// order mark, and the end-of-file mark of DOS.
std::string_view Trim(std::string_view text) {
  for (size_t size = 0; size != text.size();) {
    size = text.size();
    text = absl::StripAsciiWhitespace(text);
    for (const std::string_view unseen : {"\u00a0", "\u200b", "\ufeff", "\x1a"})
      text = absl::StripSuffix(absl::StripPrefix(text, unseen), unseen);
  }
  return text;
}

class Parser {
 public:
  Parser(char delimiter, size_t most_rows, absl::FunctionRef<absl::Status(const CsvRow&)> visit)
      : most_rows_(most_rows), visit_(visit) {
    csv_init(&parser_, kStrictly);
    csv_set_delim(&parser_, delimiter);
    csv_set_blk_size(&parser_, kChunkBytes);
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() { csv_free(&parser_); }

  bool is_done() const { return !status_.ok() || row_.number > most_rows_; }

  void Feed(ByteView text, double fraction_read) {
    row_.fraction_read = fraction_read;
    row_bytes_ += text.size();
    while (!(text = text.subspan(Parse(text))).empty() && !is_done()) {
      if (parser_.quoted != 0) return Fail("a quoted cell has a quote that is not doubled");
      // A quote within a cell that is not quoted, as in 5" disk, can only be itself.
      csv_set_opts(&parser_, CSV_REPALL_NL);
      if (Parse(text.first(1)) != 1) return Fail(csv_strerror(csv_error(&parser_)));
      csv_set_opts(&parser_, kStrictly);
      text = text.subspan(1);
    }
    if (row_bytes_ > kMaxRowBytes)
      Fail("it is longer than the limit of 1 MiB; a quote may lack its closing one");
  }

  absl::Status Finish() {
    if (csv_fini(&parser_, OnCell, OnRow, this) != 0) Fail("a quote lacks its closing one");
    return status_;
  }

 private:
  size_t Parse(ByteView text) {
    return csv_parse(&parser_, text.data(), text.size(), OnCell, OnRow, this);
  }

  void Fail(std::string_view why) {
    if (!is_done()) status_ = Invalid("row ", row_.number, ": ", why);
  }

  static void OnCell(void* text, size_t size, void* self) {
    static_cast<Parser*>(self)->row_.cells.emplace_back(Trim({static_cast<char*>(text), size}));
  }

  static void OnRow(int end, void* self) { static_cast<Parser*>(self)->EndRow(end); }

  void EndRow(int end) {
    const bool ends_crlf =
        std::exchange(last_end_, end) == '\r' && end == '\n' && row_.cells.empty();
    if (!ends_crlf && !is_done()) {
      status_ = visit_(row_);
      ++row_.number;
    }
    row_.cells.clear();
    row_bytes_ = 0;
  }

  csv_parser parser_{};
  size_t most_rows_;
  absl::FunctionRef<absl::Status(const CsvRow&)> visit_;
  absl::Status status_;
  CsvRow row_;
  size_t row_bytes_ = 0;  // To within a chunk.
  int last_end_ = 0;
};

}  // namespace

absl::Status ReadCsv(const File& file, char delimiter, size_t most_rows,
                     absl::FunctionRef<absl::Status(const CsvRow&)> visit) {
  RNSIGN_ASSIGN(const size_t size, file.Size());
  Parser parser(delimiter, most_rows, visit);
  TextDecoder decoder;
  SecretBytes text;
  for (size_t offset = 0; offset < size && !parser.is_done(); offset += kChunkBytes) {
    RNSIGN_ASSIGN(const std::string chunk, file.ReadAt(offset, kChunkBytes));
    text.clear();
    decoder.Decode(AsBytes(chunk), text);
    if (offset + kChunkBytes >= size) decoder.Finish(text);
    parser.Feed(text, static_cast<double>(offset) / static_cast<double>(size));
  }
  return parser.Finish();
}
#else
absl::Status ReadCsv(const File& /*file*/, char /*delimiter*/, size_t /*most_rows*/,
                     absl::FunctionRef<absl::Status(const CsvRow&)> /*visit*/) {
  return absl::UnimplementedError(
      "this rnsign was built without libcsv; install that library's headers, and build it again");
}
#endif

}  // namespace rnsign::issue
