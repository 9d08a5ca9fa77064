#include "pki/record/database.h"

#include <absl/strings/escaping.h>
#include <absl/time/clock.h>

#include "core/text.h"
#include "pki/x509/distinguished_name.h"

namespace rnsign::record {
namespace {

constexpr int kApplicationId = 0x726e7367;  // "rnsg"
constexpr int kFormatVersion = 1;

// Times are Unix seconds, and a serial is the content of its DER. docs/record.md describes the
// rest.
constexpr const char* kSchema = R"(
CREATE TABLE issuers (
  id INTEGER PRIMARY KEY,
  name BLOB NOT NULL,
  name_hash INTEGER NOT NULL,            -- as `openssl x509 -subject_hash` prints it
  name_text TEXT NOT NULL,
  crl_number TEXT NOT NULL DEFAULT '0'   -- the last one taken, in decimal: it may have 159 bits
) STRICT;
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,
  header_sha256 TEXT NOT NULL UNIQUE,
  manifest TEXT NOT NULL,
  after_certificate INTEGER NOT NULL,    -- all of its certificates come later
  is_finished INTEGER NOT NULL
) STRICT;
CREATE TABLE certificates (
  id INTEGER PRIMARY KEY,
  issuer INTEGER NOT NULL REFERENCES issuers,
  serial BLOB NOT NULL,
  not_after INTEGER NOT NULL,
  revoked_at INTEGER,
  reason INTEGER,
  invalid_since INTEGER,
  authority_key_id BLOB,
  not_before INTEGER,
  is_ca INTEGER NOT NULL,
  key_sha256 BLOB,
  renews BLOB,                           -- a serial
  renewed_by INTEGER REFERENCES certificates,
  job INTEGER REFERENCES jobs,
  job_index INTEGER,
  subject TEXT NOT NULL,
  names TEXT NOT NULL                    -- one a line
) STRICT;
CREATE TABLE contents (
  certificate INTEGER PRIMARY KEY REFERENCES certificates,
  der BLOB NOT NULL
) STRICT;
CREATE TABLE names (
  block INTEGER NOT NULL,
  name TEXT NOT NULL,
  certificate INTEGER NOT NULL REFERENCES certificates,
  PRIMARY KEY (block, name, certificate)
) STRICT, WITHOUT ROWID;
CREATE INDEX issuer_names ON issuers (name_hash);
CREATE UNIQUE INDEX serials ON certificates (serial, issuer);
CREATE INDEX revocations ON certificates (issuer, serial, revoked_at, reason, invalid_since, not_after)
  WHERE revoked_at IS NOT NULL;
CREATE INDEX compromised_keys ON certificates (key_sha256) WHERE reason IN (1, 2, 10);
)";

// With a write-ahead log, readers and the writer never wait for each other. FULL syncs that log at
// each commit. The cache has 8 MiB, and the log is folded into the file when it passes 16 MiB.
constexpr const char* kSettings = R"(
PRAGMA trusted_schema = OFF;
PRAGMA synchronous = FULL;
PRAGMA cache_size = -8192;
PRAGMA wal_autocheckpoint = 4096;
PRAGMA journal_size_limit = 67108864;
)";

// Gives false for a file with nothing in it yet. Needs: a transaction.
absl::StatusOr<bool> HasSchema(sql::Connection& sql) {
  RNSIGN_ASSIGN(const int64_t tables, sql.Number("SELECT count(*) FROM sqlite_schema"));
  RNSIGN_ASSIGN(const int64_t application, sql.Number("PRAGMA application_id"));
  RNSIGN_ASSIGN(const int64_t version, sql.Number("PRAGMA user_version"));
  if (tables == 0 && application == 0) return false;
  if (application != kApplicationId)
    return Invalid(sql.label(), ": it is another program's database, and is left alone");
  if (version == kFormatVersion) return true;
  return Invalid(sql.label(), ": its format version is ", version, ", and this release reads ",
                 kFormatVersion, "; use the release that wrote it");
}

absl::Status CreateSchema(sql::Connection& sql) {
  // Of two processes that make this change at once, SQLite fails one without waiting.
  const absl::Time give_up = absl::Now() + sql::Connection::kPatience;
  absl::Status status;
  while (absl::IsAborted(status = sql.Run("PRAGMA journal_mode = WAL")) && absl::Now() < give_up)
    absl::SleepFor(absl::Milliseconds(2));
  RNSIGN_TRY(status);
  return sql.Writing([&]() -> absl::Status {
    RNSIGN_ASSIGN(const bool was_just_made, HasSchema(sql));
    if (was_just_made) return absl::OkStatus();
    return sql.RunScript(absl::StrCat(kSchema, "PRAGMA application_id = ", kApplicationId,
                                      "; PRAGMA user_version = ", kFormatVersion));
  });
}

}  // namespace

absl::StatusOr<Database> Database::Open(const std::filesystem::path& path, IfMissing if_missing) {
  const bool may_create = if_missing == IfMissing::kCreate;
  const std::string label = "the record " + Quote(path.native());
  constexpr std::string_view kHowToStart =
      "; `rnsign issue --db` or `rnsign certs import` starts one";
  std::error_code error;
  const std::filesystem::file_status found = status(path, error);
  if (found.type() == std::filesystem::file_type::not_found && !may_create)
    return absl::NotFoundError(absl::StrCat(label, " does not exist", kHowToStart));
  if (exists(found) && !is_regular_file(found)) return Invalid(label, " is not a regular file");

  RNSIGN_ASSIGN(sql::Connection sql, sql::Connection::Open(path, may_create, label));
  RNSIGN_TRY(sql.RunScript(kSettings));
  bool has_schema = false;
  RNSIGN_TRY(sql.Reading([&]() -> absl::Status {
    RNSIGN_ASSIGN(has_schema, HasSchema(sql));
    return absl::OkStatus();
  }));
  if (!has_schema && !may_create)
    return absl::NotFoundError(absl::StrCat(label, " is an empty file", kHowToStart));
  if (!has_schema) RNSIGN_TRY(CreateSchema(sql));
  return Database(path, std::move(sql), /*is_new=*/!has_schema);
}

std::vector<std::filesystem::path> Database::FilesOf(const std::filesystem::path& path) {
  if (path.empty()) return {};
  std::error_code ignored;
  const std::string file = weakly_canonical(absolute(path, ignored), ignored);
  return {file, file + "-wal", file + "-shm", file + "-journal"};
}

absl::Status Database::CheckIsApart(const std::filesystem::path& path,
                                    const std::filesystem::path& other) {
  std::error_code ignored;
  if (std::ranges::count(FilesOf(path), weakly_canonical(absolute(other, ignored), ignored)) == 0)
    return absl::OkStatus();
  return Invalid(Quote(other.native()), " is one of the record's own files");
}

absl::StatusOr<Id> Database::FindIssuer(std::string_view name) {
  if (const auto known = issuers_.find(name); known != issuers_.end()) return known->second;
  Id found = 0;
  RNSIGN_TRY(sql_.ForEach("SELECT id, name FROM issuers WHERE name_hash = ?",
                          {x509::HashOfName(name)}, [&](sql::Row row) {
                            const Id id = row.TakeNumber();
                            if (found == 0 && x509::IsSameName(name, row.TakeBytes())) found = id;
                            return absl::OkStatus();
                          }));
  if (found != 0) issuers_.emplace(name, found);
  return found;
}

absl::StatusOr<Id> Database::KnownIssuer(std::string_view name) {
  RNSIGN_ASSIGN(const Id id, FindIssuer(name));
  if (id != 0) return id;
  return absl::NotFoundError(absl::StrCat(
      sql_.label(), " knows nothing of the CA ", x509::QuoteName(name),
      ". If it is the right record, give `rnsign certs import` that CA's certificate and all that "
      "it has issued"));
}

absl::StatusOr<Id> Database::AddIssuer(std::string_view name) {
  RNSIGN_ASSIGN(const Id id, FindIssuer(name));
  if (id != 0) return id;
  RNSIGN_TRY(sql_.Run("INSERT INTO issuers (name, name_hash, name_text) VALUES (?, ?, ?)",
                      {sql::Blob{name}, x509::HashOfName(name), Printable(x509::NameText(name))}));
  return sql_.inserted();
}

std::string Printable(std::string text) {
  return IsPrintable(text) ? std::move(text) : absl::CHexEscape(text);
}

std::string StoredPath(const std::filesystem::path& path) {
  std::error_code ignored;
  return Printable(absolute(path, ignored).lexically_normal());
}

}  // namespace rnsign::record
