// A connection to SQLite, with every error reported and every value bound.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>
#include <absl/time/time.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "core/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace rnsign::sql {

// An empty one is NULL.
struct Blob {
  std::string_view bytes;
};

// What stands for a "?". It holds a view. A time is stored as Unix seconds.
struct Value {
  // NOLINTBEGIN(google-explicit-constructor): arguments convert by their type.
  Value() = default;
  Value(std::integral auto number) : held(static_cast<int64_t>(number)) {}
  Value(absl::Time time) : held(absl::ToUnixSeconds(time)) {}
  Value(std::string_view text) : held(text) {}
  Value(const std::string& text) : held(std::string_view(text)) {}
  Value(Blob blob) : held(blob) {}
  template <class T>
  Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<std::monostate, int64_t, std::string_view, Blob> held;
};

using Values = absl::Span<const Value>;

// Gives its columns in order. Its views last until the next row.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  // NULL is 0, and empty.
  int64_t TakeNumber();
  std::string_view TakeBytes();
  std::optional<absl::Time> TakeOptionalTime();
  absl::Time TakeTime() { return absl::FromUnixSeconds(TakeNumber()); }

 private:
  sqlite3_stmt* statement_;
  int column_ = 0;
};

// For one thread at a time. Statements are prepared once. One cannot be run from within itself.
class Connection {
 public:
  // How long it waits for another process to finish writing.
  static constexpr absl::Duration kPatience = absl::Minutes(2);

  // `label` is what its errors start with.
  static absl::StatusOr<Connection> Open(const std::filesystem::path& path, bool may_create,
                                         std::string label);

  const std::string& label() const { return label_; }

  // Several statements, with no values.
  absl::Status RunScript(const std::string& script);
  absl::Status Run(std::string_view statement, Values values = {});
  absl::Status ForEach(std::string_view statement, Values values,
                       absl::FunctionRef<absl::Status(Row)> visit);
  // The one column of the one row. 0 if there is none, or if it is NULL.
  absl::StatusOr<int64_t> Number(std::string_view statement, Values values = {});
  // The id of the row that the last statement inserted. 0 if it inserted none.
  int64_t inserted() const;

  // Transactions. All of a writing one is on the disk if it succeeds, and none of it if it fails.
  absl::Status Reading(absl::FunctionRef<absl::Status()> body) { return Transact("BEGIN", body); }
  absl::Status Writing(absl::FunctionRef<absl::Status()> body) {
    return Transact("BEGIN IMMEDIATE", body);
  }

 private:
  struct Closer {
    void operator()(sqlite3* handle) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  Connection(sqlite3* handle, std::string label) : handle_(handle), label_(std::move(label)) {}

  absl::StatusOr<sqlite3_stmt*> Prepare(std::string_view statement);
  absl::Status Transact(std::string_view begin, absl::FunctionRef<absl::Status()> body);
  absl::Status Check(int code) const;

  std::unique_ptr<sqlite3, Closer> handle_;
  std::string label_;
  absl::flat_hash_map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace rnsign::sql
