// The keys of a folder or a file, for the commands that take either in place of a server.
#pragma once

#include "cli/folder_flags.h"
#include "cli/key_source.h"

namespace rnsign::cli {

struct LocalKeys {
  // Those of `folder` if it is given. Otherwise `source` names a file, and its key is version 1 of
  // that name without the extension.
  static absl::StatusOr<LocalKeys> Read(const CLI::App& command, const KeySource& source,
                                        const FolderFlags& folder);

  KeySet set;
  KeyPolicies policies;
};

}  // namespace rnsign::cli
