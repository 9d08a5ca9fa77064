// The cell of a row that holds its request or its public key, or names a file that does.
#pragma once

#include <filesystem>

#include "core/status.h"

namespace rnsign::issue {

// Gives the DER of one object that is no private key, and never quotes one in an error. A file's
// name starts at `folder`.
absl::StatusOr<std::string> ReadKeyCell(std::string_view cell, const std::filesystem::path& folder);

}  // namespace rnsign::issue
