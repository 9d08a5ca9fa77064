#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>

#include "cli/local_keys.h"
#include "signer/folder/dates.h"
#include "signer/key_ring.h"

namespace rnsign::cli {
namespace {

struct KeysFlags {
  KeySource source;
  FolderFlags folder;
  bool json = false;
};

absl::StatusOr<std::vector<KeyInfo>> FindKeys(const CLI::App& command, const KeysFlags& flags) {
  if (!flags.source.server.empty()) {
    RNSIGN_ASSIGN(const auto client, flags.source.Connect());
    return client->ListKeys();
  }
  RNSIGN_ASSIGN(LocalKeys keys, LocalKeys::Read(command, flags.source, flags.folder));
  RNSIGN_ASSIGN(const KeyRing ring, KeyRing::Create(std::move(keys.set), keys.policies));
  return ring.List();
}

std::vector<std::string_view> AlgorithmNames(const KeyInfo& key) {
  std::vector<std::string_view> names;
  names.reserve(key.algorithms.size());
  for (const Algorithm algorithm : key.algorithms) names.push_back(Describe(algorithm).name);
  return names;
}

std::string Shown(const std::string& text) { return IsPrintable(text) ? text : Quote(text); }

std::string KeysTable(const std::vector<KeyInfo>& keys) {
  constexpr absl::string_view kRow = "%-24s %-5s %-7s %-10s %s\n";
  std::string table = absl::StrFormat(kRow, "NAME", "BITS", "ACTIVE", "VERSIONS", "ALGORITHMS");
  for (const KeyInfo& key : keys) {
    table += absl::StrFormat(
        kRow, Shown(key.name), absl::StrCat(key.bits), absl::StrCat(key.active_version),
        absl::StrJoin(key.versions, ","),
        key.purpose == Purpose::kBlind ? "blind" : absl::StrJoin(AlgorithmNames(key), ","));
  }
  return table;
}

// Of the keys that have several; empty if none has.
std::string VersionsTable(const std::vector<KeyInfo>& keys) {
  constexpr absl::string_view kRow = "%-24s %-7s %-10s %-5s %-20s %-20s %s\n";
  const auto text = [](std::optional<Date> date) { return date ? TimeText(*date) : "-"; };
  std::string rows;
  for (const KeyInfo& key : keys) {
    if (key.versions.size() == 1) continue;
    for (const auto& [version, state, bits, kid, dates] : key.version_details) {
      rows += absl::StrFormat(kRow, Shown(key.name), absl::StrCat(version), NameOf(state),
                              absl::StrCat(bits), text(dates.created), text(dates.active_from),
                              text(dates.retired));
    }
  }
  if (rows.empty()) return rows;
  return "\n" +
         absl::StrFormat(kRow, "NAME", "VERSION", "STATE", "BITS", "CREATED", "ACTIVE FROM",
                         "RETIRED") +
         rows;
}

std::string KeysJson(const std::vector<KeyInfo>& keys) {
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const KeyInfo& key : keys) {
    Json details = Json::array();
    for (const auto& [version, state, bits, kid, dates] : key.version_details) {
      details.push_back(
          {{"version", version}, {"state", NameOf(state)}, {"bits", bits}, {"kid", kid}});
      for (const auto& [name, field] : kDateFields) {
        const std::optional<Date>& date = dates.*field;
        details.back()[name] = date ? Json(TimeText(*date)) : Json();
      }
    }
    list.push_back({{"name", key.name},
                    {"bits", key.bits},
                    {"active_version", key.active_version},
                    {"versions", key.versions},
                    {"algorithms", AlgorithmNames(key)},
                    {"purpose", NameOf(key.purpose)},
                    {"version_details", std::move(details)}});
  }
  return list.dump(2) + "\n";
}

absl::Status PrintKeys(const CLI::App& command, const KeysFlags& flags) {
  RNSIGN_ASSIGN(const std::vector<KeyInfo> keys, FindKeys(command, flags));
  return Print(flags.json ? KeysJson(keys) : KeysTable(keys) + VersionsTable(keys));
}

}  // namespace

Action DefineKeys(CLI::App& command) {
  SetHelp(command, "List the keys of a server, a folder or a file, and their versions",
          "  rnsign keys --server 127.0.0.1:50051\n"
          "  rnsign keys --keys keys --json");
  const auto flags = std::make_shared<KeysFlags>();
  flags->source.AddLocationFlags(command)->excludes("--server")->description("A key file");
  flags->folder.Add(command);
  for (const char* flag : {"--keys", "--config"})
    command.get_option(flag)->excludes("--server", "--key");
  command.add_flag("--json", flags->json, "Print JSON");
  command.parse_complete_callback([=] {
    if (flags->source.server.empty() && flags->source.options.key.empty() &&
        !flags->folder.is_given())
      throw CLI::RequiredError("--server, --keys or --key");
  });
  return [=, &command] { return PrintKeys(command, *flags); };
}

}  // namespace rnsign::cli
