// The engine that gives each exponentiation a lane of a `LaneMultiplier`. Lanes may hold different
// keys. Recombination and the check run in lanes too.
#pragma once

#include <memory>

#include "core/engine.h"
#include "cpu/lane_multiplier.h"

namespace rnsign::cpu {

std::shared_ptr<Engine> NewLaneEngine(const LaneMethod* method);

}  // namespace rnsign::cpu
