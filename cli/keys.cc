#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>

#include "cli/key_source.h"
#include "signer/key_folder.h"
#include "signer/key_ring.h"

namespace rnsign::cli {
namespace {

absl::StatusOr<std::vector<KeyInfo>> FindKeys(const KeySource& source, const std::string& folder) {
  if (!source.server.empty()) {
    RNSIGN_ASSIGN(const auto client, source.Connect());
    return client->ListKeys();
  }
  RNSIGN_ASSIGN(const KeyFileOptions options, source.key_file.Load());
  std::vector<NamedKey> keys;
  if (folder.empty()) {
    RNSIGN_ASSIGN(PrivateKey key, LoadPrivateKey(source.options.key, options));
    keys.push_back({std::filesystem::path(source.options.key).stem(), 1, std::move(key)});
  } else {
    RNSIGN_ASSIGN(keys, LoadKeyFolder(folder, options));
  }
  RNSIGN_ASSIGN(const KeyRing ring, KeyRing::Create(std::move(keys), {}));
  return ring.List();
}

absl::Status PrintKeys(const KeySource& source, const std::string& folder, bool json) {
  RNSIGN_ASSIGN(const std::vector<KeyInfo> keys, FindKeys(source, folder));
  constexpr absl::string_view kRow = "%-24s %-5s %-7s %-10s %s\n";
  std::string table = absl::StrFormat(kRow, "NAME", "BITS", "ACTIVE", "VERSIONS", "ALGORITHMS");
  auto list = nlohmann::ordered_json::array();
  for (const KeyInfo& key : keys) {
    std::vector<std::string_view> algorithms;
    algorithms.reserve(key.algorithms.size());
    for (const Algorithm algorithm : key.algorithms) algorithms.push_back(Describe(algorithm).name);
    table += absl::StrFormat(
        kRow, IsPrintable(key.name) ? key.name : Quote(key.name), absl::StrCat(key.bits),
        absl::StrCat(key.active_version), absl::StrJoin(key.versions, ","),
        key.purpose == Purpose::kBlind ? "blind" : absl::StrJoin(algorithms, ","));
    list.push_back({{"name", key.name},
                    {"bits", key.bits},
                    {"active_version", key.active_version},
                    {"versions", key.versions},
                    {"algorithms", algorithms},
                    {"purpose", NameOf(key.purpose)}});
  }
  return Print(json ? list.dump(2) + "\n" : table);
}

}  // namespace

Action DefineKeys(CLI::App& command) {
  SetHelp(command, "List the keys of a server, a folder or a file",
          "  rnsign keys --server 127.0.0.1:50051\n"
          "  rnsign keys --keys keys --json");
  const auto source = std::make_shared<KeySource>();
  const auto folder = std::make_shared<std::string>();
  source->AddLocationFlags(command)->excludes("--server")->description("A key file");
  AddOption(command, "--keys", "DIR", *folder, "A key folder, as rnsignd reads it")
      ->excludes("--server", "--key");
  auto* json = command.add_flag("--json", "Print JSON");
  command.parse_complete_callback([=] {
    if (source->server.empty() && source->options.key.empty() && folder->empty())
      throw CLI::RequiredError("--server, --keys or --key");
  });
  return [=] { return PrintKeys(*source, *folder, json->as<bool>()); };
}

}  // namespace rnsign::cli
