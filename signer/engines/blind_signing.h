// Signing inputs that callers chose: on any engine, under base blinding.
#pragma once

#include <span>

#include "core/engine.h"

namespace rnsign {

// As `engine.Sign`. A task is blinded if `blind_keys` has its public key, and not null, in its
// place.
absl::Status SignWithBlinding(Engine& engine, std::span<const Task> tasks,
                              std::span<const PublicKey* const> blind_keys, Partner* partner);

}  // namespace rnsign
