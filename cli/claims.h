// What is wrong with a token's claims, and what verifiers will hold against them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace rnsign::cli {

// Fails unless `text` is a JSON object with no claim twice. Gives warnings, which hold none of
// `text`. `type` is the header's `typ`.
absl::StatusOr<std::vector<std::string>> CheckClaims(std::string_view text, std::string_view type);

}  // namespace rnsign::cli
