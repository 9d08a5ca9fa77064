// From the configuration to keys in service, in two steps: only the first reads files.
#pragma once

#include "server/config.h"

namespace rnsign::server {

absl::StatusOr<std::vector<NamedKey>> ReadKeys(const Config& config);
// Logs what has changed. Warns of JWKs that the settings go against and of grants that can match
// nothing.
absl::Status InstallKeys(std::vector<NamedKey> keys, const Config& config, Signer& signer);

}  // namespace rnsign::server
