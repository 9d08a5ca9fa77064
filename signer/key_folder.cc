#include "signer/key_folder.h"

#include "core/log.h"
#include "signer/folder/stored_version.h"

namespace rnsign {

absl::StatusOr<KeySet> LoadKeySet(const std::filesystem::path& folder,
                                  const KeyFileOptions& options) {
  RNSIGN_ASSIGN(std::vector<StoredVersion> versions, ReadVersions(folder, options));
  for (const StoredVersion& stored : versions) {
    if (!stored.certificate_error.ok())
      Log(Severity::kWarning, "skipping a file: ", stored.certificate_error.message());
  }
  return ToKeySet(std::move(versions));
}

absl::StatusOr<std::vector<NamedKey>> LoadKeyFolder(const std::filesystem::path& folder,
                                                    const KeyFileOptions& options) {
  RNSIGN_ASSIGN(KeySet keys, LoadKeySet(folder, options));
  return std::move(keys.signing);
}

}  // namespace rnsign
