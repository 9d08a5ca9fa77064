// Adds and retires the versions of a key in a key folder. After each step the folder loads, and the
// version that was active still is.
#pragma once

#include "signer/folder/stored_version.h"

namespace rnsign {

// A key, and what the server that serves it is told.
struct StoredKey {
  std::filesystem::path folder;
  std::string name;
  KeyFileOptions options;  // A passphrase opens the old versions, and encrypts a new one.
  KeyPolicy policy;
  // Whether `options` are the server's own. The other keys must then load too, as they must for it.
  bool checks_whole_folder = false;
};

struct RotationTerms {
  std::chrono::seconds delay;  // From when the new version is written until it becomes active.
  // By default as in the newest version. A key of another size has two primes by default.
  std::optional<size_t> bits, primes;
};

struct NewVersion {
  uint32_t version;
  std::filesystem::path key_file;
  Date active_from;
};

// Writes the version's dates and then its key, so that it is never there without them.
absl::StatusOr<NewVersion> Rotate(const StoredKey& key, const RotationTerms& terms);

// Records the retirement, and then puts the public key in place of the private one. Refuses the
// active version. Finishes a retirement that was cut short, and gives the key file.
absl::StatusOr<std::filesystem::path> Retire(const StoredKey& key, uint32_t version);

}  // namespace rnsign
