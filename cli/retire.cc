#include <limits>

#include "cli/folder_flags.h"
#include "core/text.h"

namespace rnsign::cli {
namespace {

struct RetireFlags {
  StoredKeyFlags key;
  uint32_t version = 0;
};

absl::Status RetireVersion(const RetireFlags& flags) {
  RNSIGN_ASSIGN(const StoredKeyFlags::Found found, flags.key.Find());
  RNSIGN_ASSIGN(const std::filesystem::path file, Retire(found.key, flags.version));
  return Print(absl::StrCat("Version ", flags.version, " of key ", Quote(found.key.name),
                            " is retired: ", Quote(file.native()), " holds only its public key.\n",
                            HowServersReload(found.reload_seconds)));
}

}  // namespace

Action DefineRetire(CLI::App& command) {
  SetHelp(command, "Destroy a version's private key, and keep its public key for verifiers",
          "  rnsign retire --keys keys tokens 1\n"
          "  rnsign retire --config rnsignd.toml tokens 1\n"
          "The active version is refused. If the server has an active_version, use --config.");
  const auto flags = std::make_shared<RetireFlags>();
  flags->key.Add(command);
  AddNumber(command, "VERSION", flags->version, 1, std::numeric_limits<uint32_t>::max(),
            "The version to retire")
      ->required();
  return [=] { return RetireVersion(*flags); };
}

}  // namespace rnsign::cli
