// The flags that name a key folder: by itself, or through the configuration of its server.
#pragma once

#include "cli/commands.h"
#include "signer/folder/rotation.h"

namespace rnsign::cli {

struct FolderFlags {
  // Adds --keys and --config.
  void Add(CLI::App& command);
  bool is_given() const { return !folder.empty() || !config_file.empty(); }
  // The configuration's settings, if there is one, overridden by --keys and by `key_files`, which
  // the flags of `command` have set.
  absl::StatusOr<KeySettings> Read(const CLI::App& command, const KeyFileSettings& key_files) const;
  // The same as `Read`, for a command that needs no folder.
  absl::StatusOr<KeySettings> ReadAny(const CLI::App& command,
                                      const KeyFileSettings& key_files) const;

  std::string folder;
  std::string config_file;
};

// The flags of a command that changes one key.
class StoredKeyFlags {
 public:
  struct Found {
    StoredKey key;
    std::optional<size_t> reload_seconds;  // The server's, if its configuration was given.
  };

  // Adds the argument NAME too.
  void Add(CLI::App& command);
  absl::StatusOr<Found> Find() const;

 private:
  const CLI::App* command_ = nullptr;
  FolderFlags folder_;
  KeyFileSettings key_files_;
  std::string name_;
};

// Tells how the servers come to see a change to the folder.
std::string HowServersReload(std::optional<size_t> reload_seconds);

}  // namespace rnsign::cli
