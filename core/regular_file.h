// Reading a file that nobody named, such as one found in a folder, without ever waiting for it.
#pragma once

#include <filesystem>

#include "core/secret.h"
#include "core/status.h"

namespace rnsign {

// As `ReadSmallFile`, but refuses a pipe, a socket or a device, and says which it is. Follows
// links.
absl::StatusOr<SecretBytes> ReadRegularFile(const std::filesystem::path& path);

}  // namespace rnsign
