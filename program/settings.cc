#include "program/settings.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <toml++/toml.h>

#include <algorithm>
#include <set>

#include "core/file.h"
#include "core/text.h"

namespace rnsign {

struct Settings::Document {
  absl::Status ErrorAt(size_t line, std::string_view problem) const {
    return Invalid(Quote(path.native()), " line ", line, ": ", problem);
  }

  // Only what has been read is entered, so this goes no deeper than the readers did.
  absl::Status FindUnknown(const toml::node& node) const {
    if (const toml::array* list = node.as_array()) {
      for (const toml::node& item : *list) {
        if (read.contains(&item)) RNSIGN_TRY(FindUnknown(item));
      }
    } else if (const toml::table* table = node.as_table()) {
      for (const auto& [key, value] : *table) {
        if (!read.contains(&value))
          return ErrorAt(key.source().begin.line, "unknown setting " + Quote(key.str()));
        RNSIGN_TRY(FindUnknown(value));
      }
    }
    return absl::OkStatus();
  }

  std::filesystem::path path;
  toml::table root;
  std::set<const toml::node*> read;
  absl::Status wrong_value, missing_value;
};

struct Settings::Table {
  const toml::node* Take(std::string_view key) const {
    const toml::node* node = entries.get(key);
    document->read.insert(node);
    return node;
  }

  void Blame(const toml::node& node, std::string_view key, std::string_view problem) const {
    document->wrong_value.Update(
        document->ErrorAt(node.source().begin.line, absl::StrCat(Quote(key), ": ", problem)));
  }

  void Parse(const toml::node& node, std::string_view key, Parser parse) const {
    const absl::Status status =
        node.is_string() ? parse(node.as_string()->get()) : Invalid("write text, in quotes");
    if (!status.ok()) Blame(node, key, status.message());
  }

  Settings Child(const toml::node& node) const {
    document->read.insert(&node);
    return Settings(std::make_shared<Table>(Table{document, *node.as_table()}));
  }

  std::shared_ptr<Document> document;
  const toml::table& entries;
};

absl::StatusOr<Settings> Settings::Load(const std::filesystem::path& path) {
  // The parser recurses on each part of a dotted key, with no limit of its own.
  constexpr size_t kMaxLineBytes = size_t{16} << 10;
  const auto document = std::make_shared<Document>(Document{.path = path});
  RNSIGN_ASSIGN(const SecretBytes file, ReadSmallFile(path));
  const std::string text =
      absl::StrReplaceAll(AsText(DecodeText(file)), {{"\r\n", "\n"}, {"\r", "\n"}, {"\x1a", ""}});
  if (absl::StrContains(text, '\0'))
    return Invalid(Quote(path.string()), " has zero bytes: save it as UTF-8");
  size_t number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (line.size() > kMaxLineBytes)
      return document->ErrorAt(number, "it is longer than the limit of 16 KiB");
  }
  try {
    document->root = toml::parse(text);
  } catch (const toml::parse_error& error) {
    return document->ErrorAt(error.source().begin.line,
                             "it is not TOML: " + Quote(error.description()));
  }
  return Settings(std::make_shared<Table>(Table{document, document->root}));
}

std::filesystem::path Settings::folder() const { return table_->document->path.parent_path(); }

bool Settings::Has(std::string_view key) const { return table_->entries.contains(key); }

void Settings::Read(std::string_view key, bool& target) {
  const toml::node* node = table_->Take(key);
  if (node == nullptr) return;
  if (!node->is_boolean()) return Refuse(key, "write true or false");
  target = node->as_boolean()->get();
}

void Settings::Read(std::string_view key, std::string& target) {
  ReadWith(key, [&](std::string_view text) {
    target = text;
    return absl::OkStatus();
  });
}

void Settings::Read(std::string_view key, size_t& target, size_t least, size_t most) {
  const toml::node* node = table_->Take(key);
  if (node == nullptr) return;
  const int64_t value = node->value_exact<int64_t>().value_or(-1);
  if (std::cmp_less(value, least) || std::cmp_greater(value, most))
    return Refuse(key, absl::StrCat("write a whole number from ", least, " to ", most));
  target = value;
}

void Settings::ReadChoice(std::string_view key, const std::vector<std::string>& choices,
                          std::string& target) {
  ReadWith(key, [&](std::string_view text) {
    target = text;
    return std::ranges::count(choices, text) > 0
               ? absl::OkStatus()
               : Invalid("write one of ", absl::StrJoin(choices, ", "));
  });
}

void Settings::ReadDate(std::string_view key, Parser parse) {
  const toml::node* node = table_->entries.get(key);
  if (node == nullptr || !(node->is_date() || node->is_date_time())) return ReadWith(key, parse);
  std::ostringstream text;
  text << toml::node_view(table_->Take(key));
  if (const absl::Status status = parse(text.str()); !status.ok()) Refuse(key, status.message());
}

void Settings::ReadPath(std::string_view key, std::string& target) {
  ReadWith(key, [&](std::string_view text) {
    target = folder() / text;
    return text.empty() ? Invalid("the path is empty") : absl::OkStatus();
  });
}

void Settings::ReadWith(std::string_view key, Parser parse) {
  if (const toml::node* node = table_->Take(key)) table_->Parse(*node, key, parse);
}

void Settings::ReadEach(std::string_view key, Parser parse) {
  const toml::node* node = table_->Take(key);
  if (node == nullptr || !node->is_array()) return ReadWith(key, parse);
  for (const toml::node& item : *node->as_array()) table_->Parse(item, key, parse);
}

std::vector<std::pair<std::string, Settings>> Settings::Named(std::string_view key) {
  std::vector<std::pair<std::string, Settings>> tables;
  const toml::node* node = table_->Take(key);
  if (node == nullptr) return tables;
  const std::string problem = absl::StrCat("write tables such as [", key, ".NAME]");
  if (!node->is_table()) {
    Refuse(key, problem);
    return tables;
  }
  for (const auto& [name, child] : *node->as_table()) {
    if (child.is_table()) {
      tables.emplace_back(name.str(), table_->Child(child));
    } else {
      table_->Blame(child, name.str(), problem);
    }
  }
  return tables;
}

std::vector<Settings> Settings::Repeated(std::string_view key) {
  std::vector<Settings> tables;
  const toml::node* node = table_->Take(key);
  if (node == nullptr) return tables;
  if (node->is_array_of_tables()) {
    for (const toml::node& child : *node->as_array()) tables.push_back(table_->Child(child));
  } else {
    Refuse(key, absl::StrCat("write one or more tables as [[", key, "]]"));
  }
  return tables;
}

void Settings::Refuse(std::string_view key, std::string_view problem) {
  if (const toml::node* node = table_->Take(key)) return table_->Blame(*node, key, problem);
  Document& document = *table_->document;
  document.missing_value.Update(document.ErrorAt(table_->entries.source().begin.line,
                                                 absl::StrCat(Quote(key), ": ", problem)));
}

absl::Status Settings::Finish() const {
  const Document& document = *table_->document;
  RNSIGN_TRY(document.wrong_value);
  // A misspelt setting also makes the right one missing, and is the better thing to report.
  RNSIGN_TRY(document.FindUnknown(document.root));
  return document.missing_value;
}

absl::Status Settings::FinishPart() const {
  const Document& document = *table_->document;
  RNSIGN_TRY(document.wrong_value);
  for (const auto& [key, value] : document.root) {
    if (document.read.contains(&value)) RNSIGN_TRY(document.FindUnknown(value));
  }
  return document.missing_value;
}

}  // namespace rnsign
