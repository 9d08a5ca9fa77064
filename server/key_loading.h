// From the configuration to keys in service, in two steps: only the first reads files.
#pragma once

#include <set>

#include "server/config.h"

namespace rnsign::server {

struct FoundKeys {
  // Gives the first error that is not among `tolerated`.
  absl::Status CheckCertificates(const std::set<std::string>& tolerated) const;

  KeySet set;
  std::set<std::string> certificate_errors;  // Their versions are in `set`, without certificates.
};

absl::StatusOr<FoundKeys> ReadKeys(const Config& config);
// Logs what has changed, and warns of settings that have no effect or that a key goes against.
absl::Status InstallKeys(KeySet keys, const Config& config, Signer& signer);

// Logs the versions whose time has come between the two dates.
void LogActivations(const KeyRing& keys, Date since, Date now);

}  // namespace rnsign::server
