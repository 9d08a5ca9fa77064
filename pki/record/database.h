// The record of a PKI's certificates: one SQLite file, which several processes may use at once.
// This opens it and knows its CAs. The other files here each read or change one part of it.
#pragma once

#include "pki/record/sqlite.h"

namespace rnsign::record {

// The number of a row, from 1. 0 stands for none.
using Id = int64_t;

// Names are indexed apart for each block of 2^13 certificates. A job then changes only the last
// block's pages, however large the record is, and a lookup visits 123 blocks for each million.
inline constexpr int kNameBlockBits = 13;

enum class IfMissing : uint8_t { kFail, kCreate };

// For one thread at a time.
class Database {
 public:
  // Leaves a file alone that is not a record of this format.
  static absl::StatusOr<Database> Open(const std::filesystem::path& path, IfMissing if_missing);
  // The file, and those that SQLite keeps beside it. Nothing else in a process may open them while
  // a connection does, as closing any descriptor of a file drops all the process's locks on it.
  static std::vector<std::filesystem::path> FilesOf(const std::filesystem::path& path);
  // Fails if `other` is one of those.
  static absl::Status CheckIsApart(const std::filesystem::path& path,
                                   const std::filesystem::path& other);

  // Whether `Open` started it.
  bool is_new() const { return is_new_; }
  const std::filesystem::path& path() const { return path_; }
  sql::Connection& sql() { return sql_; }

  // As in X.509, an issuer is a name, whatever keys it has had. These take that name's DER.
  absl::StatusOr<Id> FindIssuer(std::string_view name);
  // The same, but an unknown one is an error, as an empty answer could hide the wrong record.
  absl::StatusOr<Id> KnownIssuer(std::string_view name);
  // Needs: a writing transaction, after whose failure this object is not used.
  absl::StatusOr<Id> AddIssuer(std::string_view name);

 private:
  Database(std::filesystem::path path, sql::Connection sql, bool is_new)
      : path_(std::move(path)), sql_(std::move(sql)), is_new_(is_new) {}

  std::filesystem::path path_;
  sql::Connection sql_;
  bool is_new_;
  absl::flat_hash_map<std::string, Id> issuers_;
};

// Text as the record keeps it: escaped, unless it is printable UTF-8.
std::string Printable(std::string text);
// The same for the whole of a path, if there is one.
std::string StoredPath(const std::filesystem::path& path);

}  // namespace rnsign::record
