// What a JSON Web Key says of itself besides its numbers (RFC 7517, section 4). All of it is
// public.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/algorithm.h"

namespace rnsign {

enum class KeyOperation : uint8_t { kSign, kVerify };

// A member that is absent, or is not text, is left empty. So are all, for a key in another format.
struct JwkLabels {
  // One warning for each member that forbids the operation with any of `algorithms`. With none of
  // those, `alg` need only be an algorithm that signs.
  std::vector<std::string> Objections(KeyOperation operation,
                                      std::span<const Algorithm> algorithms) const;

  bool operator==(const JwkLabels&) const = default;

  std::string kid, alg, use;  // UTF-8.
  std::optional<std::vector<std::string>> key_ops;
};

}  // namespace rnsign
