// A folder of keys: NAME.pem is version 1 of the key NAME, and NAME/2.pem is its version 2.
#pragma once

#include <filesystem>
#include <vector>

#include "core/keys/key_file.h"
#include "signer/key_policy.h"

namespace rnsign {

// Skips hidden entries and follows links, as a Kubernetes Secret volume needs. Skips and logs stray
// files, and certificates that do not fit their keys. A key file that does not load is an error,
// and so is no key. Reads only regular files, so it never waits for a pipe. Warns of key files that
// others can read, and from now on of secrets that cannot be locked in memory.
absl::StatusOr<KeySet> LoadKeySet(const std::filesystem::path& folder,
                                  const KeyFileOptions& options = {});

// The same without the retired versions.
absl::StatusOr<std::vector<NamedKey>> LoadKeyFolder(const std::filesystem::path& folder,
                                                    const KeyFileOptions& options = {});

}  // namespace rnsign
