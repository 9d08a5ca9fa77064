// The IFMA engines' own arithmetic, on any CPU.
#pragma once

#include "cpu/lane_multiplier.h"

namespace rnsign::testing {

extern const cpu::LaneMethod kIfmaLanesTwin;
extern const cpu::LaneMethod kIfmaSingleTwin;

}  // namespace rnsign::testing
