// What the files of a key folder hold, version by version.
#pragma once

#include "signer/folder/layout.h"
#include "signer/key_policy.h"

namespace rnsign {

struct StoredVersion {
  // A retirement is recorded first, and the private key goes afterwards.
  bool is_retired() const { return published.dates.retired || !private_key; }

  VersionFiles files;
  PublishedKey published;
  std::optional<PrivateKey> private_key;
  // Why the certificate is left out. Before certificates were served, any file could have that
  // name, so it is for the caller to say how much this matters.
  absl::Status certificate_error;
};

// In the order of `ListKeyFolder`. A key file or a file of dates that does not load is an error.
// Reads only regular files, so it never waits for a pipe.
absl::StatusOr<std::vector<StoredVersion>> ReadVersions(
    const std::filesystem::path& folder, const KeyFileOptions& options,
    std::optional<std::string_view> only = std::nullopt);

// Without a name, the error is that there is no key at all.
absl::Status NoSuchKey(const std::filesystem::path& folder, std::optional<std::string_view> name);

KeySet ToKeySet(std::vector<StoredVersion> versions);

}  // namespace rnsign
