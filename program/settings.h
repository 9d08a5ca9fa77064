// Reads the programs' TOML files strictly: a wrong value, or a setting that nobody asks for, is an
// error that names its line.
#pragma once

#include <absl/functional/function_ref.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/status.h"

namespace rnsign {

// One table of a file. A setting that is absent leaves its target alone. The first error is kept
// for `Finish`, so a reader is a plain list of settings.
class Settings {
 public:
  using Parser = absl::FunctionRef<absl::Status(std::string_view)>;

  static absl::StatusOr<Settings> Load(const std::filesystem::path& path);

  // The one that the file is in.
  std::filesystem::path folder() const;
  bool Has(std::string_view key) const;
  void Read(std::string_view key, bool& target);
  void Read(std::string_view key, std::string& target);
  void Read(std::string_view key, size_t& target, size_t least, size_t most);
  void ReadChoice(std::string_view key, const std::vector<std::string>& choices,
                  std::string& target);
  // A relative path starts at the file's folder.
  void ReadPath(std::string_view key, std::string& target);
  void ReadWith(std::string_view key, Parser parse);
  // A string, or one of TOML's dates or times as its text.
  void ReadDate(std::string_view key, Parser parse);
  // A list of strings, or a lone one.
  void ReadEach(std::string_view key, Parser parse);

  // The tables [key.NAME], by name.
  std::vector<std::pair<std::string, Settings>> Named(std::string_view key);
  // The tables [[key]].
  std::vector<Settings> Repeated(std::string_view key);

  // Blames that setting or, if it is absent, this table.
  void Refuse(std::string_view key, std::string_view problem);

  // For the whole file, once all has been read.
  absl::Status Finish() const;
  // The same for a reader of only a part: it passes over the top level's unread settings and
  // tables.
  absl::Status FinishPart() const;

 private:
  struct Document;
  struct Table;

  explicit Settings(std::shared_ptr<Table> table) : table_(std::move(table)) {}

  std::shared_ptr<Table> table_;
};

}  // namespace rnsign
