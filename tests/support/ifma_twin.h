// The IFMA engines' own arithmetic, on any CPU.
#pragma once

#include "cpu/lane_multiplier.h"

namespace rnsign::testing {

extern const cpu::LaneMultiplier kIfmaLanesTwin;
extern const cpu::LaneMultiplier kIfmaSingleTwin;

}  // namespace rnsign::testing
