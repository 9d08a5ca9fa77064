#include "cli/local_keys.h"

#include <sys/stat.h>

#include "signer/key_folder.h"

namespace rnsign::cli {

absl::StatusOr<LocalKeys> LocalKeys::Read(const CLI::App& command, const KeySource& source,
                                          const FolderFlags& folder) {
  if (folder.is_given()) {
    RNSIGN_ASSIGN(const KeySettings settings, folder.Read(command, source.key_file));
    RNSIGN_ASSIGN(const KeyFileOptions options, settings.files.Load());
    RNSIGN_ASSIGN(KeySet set, LoadKeySet(settings.folder, options));
    return LocalKeys{std::move(set), settings.policies};
  }
  const std::filesystem::path file = source.options.key;
  RNSIGN_ASSIGN(const KeyFileOptions options, source.PrepareForKeyFile());
  RNSIGN_ASSIGN(PrivateKey key, LoadPrivateKey(file, options));
  struct stat facts{};
  stat(file.c_str(), &facts);
  LocalKeys keys;
  keys.set.signing.push_back({file.stem(), 1, std::move(key), FromUnixTime(facts.st_mtime)});
  return keys;
}

}  // namespace rnsign::cli
