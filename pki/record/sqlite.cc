#include "pki/record/sqlite.h"

#include <absl/cleanup/cleanup.h>
#include <absl/functional/overload.h>
#include <absl/time/clock.h>
#include <sqlite3.h>

#include <cstring>

namespace rnsign::sql {
namespace {

// SQLite's own handler backs off to long naps, and so would seldom find the gaps that a busy job
// leaves between its transactions.
int WaitForTurn(void* /*context*/, int tries) {
  constexpr absl::Duration kNap = absl::Milliseconds(2);
  absl::SleepFor(kNap);
  return int{tries * kNap < Connection::kPatience};
}

int Bind(sqlite3_stmt* statement, int place, const Value& value) {
  return std::visit(
      absl::Overload{[&](std::monostate) { return sqlite3_bind_null(statement, place); },
                     [&](int64_t number) { return sqlite3_bind_int64(statement, place, number); },
                     [&](std::string_view text) {
                       return sqlite3_bind_text64(statement, place, text.empty() ? "" : text.data(),
                                                  text.size(), SQLITE_STATIC, SQLITE_UTF8);
                     },
                     [&](Blob blob) {
                       return sqlite3_bind_blob64(statement, place,
                                                  blob.bytes.empty() ? nullptr : blob.bytes.data(),
                                                  blob.bytes.size(), SQLITE_STATIC);
                     }},
      value.held);
}

}  // namespace

int64_t Row::TakeNumber() { return sqlite3_column_int64(statement_, column_++); }

std::string_view Row::TakeBytes() {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column_));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column_++))};
}

std::optional<absl::Time> Row::TakeOptionalTime() {
  const bool is_null = sqlite3_column_type(statement_, column_) == SQLITE_NULL;
  const absl::Time time = TakeTime();
  return is_null ? std::nullopt : std::optional(time);
}

void Connection::Closer::operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }
void Connection::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

absl::StatusOr<Connection> Connection::Open(const std::filesystem::path& path, bool may_create,
                                            std::string label) {
  // With a folder before it, no name is taken for ":memory:" or for a URI.
  const std::filesystem::path file = std::filesystem::path(".") / path;
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(
      file.c_str(), &handle,
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (may_create ? SQLITE_OPEN_CREATE : 0), nullptr);
  Connection connection(handle, std::move(label));
  RNSIGN_TRY(connection.Check(code));
  sqlite3_busy_handler(handle, WaitForTurn, nullptr);
  return connection;
}

absl::Status Connection::Check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_DONE) return absl::OkStatus();
  if (code == SQLITE_BUSY)
    return absl::AbortedError(absl::StrCat(label_, ": another program keeps it locked"));
  std::string message = absl::StrCat(label_, ": ", sqlite3_errmsg(handle_.get()));
  if (const int error = sqlite3_system_errno(handle_.get());
      error != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
    absl::StrAppend(&message, ": ", std::strerror(error));
  if (code == SQLITE_READONLY) message += "; the file and its folder must both be writable";
  return absl::InternalError(message);
}

absl::Status Connection::RunScript(const std::string& script) {
  return Check(sqlite3_exec(handle_.get(), script.c_str(), nullptr, nullptr, nullptr));
}

absl::StatusOr<sqlite3_stmt*> Connection::Prepare(std::string_view statement) {
  auto& prepared = statements_[statement];
  if (!prepared) {
    sqlite3_stmt* made = nullptr;
    RNSIGN_TRY(Check(sqlite3_prepare_v2(handle_.get(), statement.data(),
                                        static_cast<int>(statement.size()), &made, nullptr)));
    prepared.reset(made);
  }
  return prepared.get();
}

absl::Status Connection::ForEach(std::string_view statement, Values values,
                                 absl::FunctionRef<absl::Status(Row)> visit) {
  RNSIGN_ASSIGN(sqlite3_stmt* const prepared, Prepare(statement));
  RNSIGN_CHECK(sqlite3_stmt_busy(prepared) == 0 &&
               std::cmp_equal(sqlite3_bind_parameter_count(prepared), values.size()));
  const absl::Cleanup reset = [&] { sqlite3_reset(prepared); };
  for (int place = 0; const Value& value : values)
    RNSIGN_TRY(Check(Bind(prepared, ++place, value)));
  while (true) {
    const int code = sqlite3_step(prepared);
    if (code != SQLITE_ROW) return Check(code);
    RNSIGN_TRY(visit(Row(prepared)));
  }
}

absl::Status Connection::Run(std::string_view statement, Values values) {
  return ForEach(statement, values, [](Row) { return absl::OkStatus(); });
}

absl::StatusOr<int64_t> Connection::Number(std::string_view statement, Values values) {
  int64_t number = 0;
  RNSIGN_TRY(ForEach(statement, values, [&](Row row) {
    number = row.TakeNumber();
    return absl::OkStatus();
  }));
  return number;
}

int64_t Connection::inserted() const {
  return sqlite3_changes(handle_.get()) > 0 ? sqlite3_last_insert_rowid(handle_.get()) : 0;
}

absl::Status Connection::Transact(std::string_view begin, absl::FunctionRef<absl::Status()> body) {
  RNSIGN_TRY(Run(begin));
  absl::Status status = body();
  if (status.ok()) status = Run("COMMIT");
  // After some errors SQLite has rolled back already.
  if (!status.ok()) Run("ROLLBACK").IgnoreError();
  return status;
}

}  // namespace rnsign::sql
