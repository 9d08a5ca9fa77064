// Gives each signature its launch, and its row in it.
#pragma once

#include <span>
#include <vector>

#include "core/engine.h"

namespace rnsign::cuda {

struct Placement {
  Task task;  // One of those given, or a part of it.
  size_t first_row;
  size_t end_row;  // Past the task's own rows, and the filler that follows them.
};

// Placements that cover the rows of a launch in order.
using RowPlan = std::vector<Placement>;

// Each is a multiple of the one before.
struct RowRules {
  size_t key_group;     // Filler brings each key's rows to a multiple of this,
  size_t row_multiple;  // and those of a launch to a multiple of this.
  size_t most_rows;     // Of a launch.
};

// Groups the tasks by key, so that neighbouring threads read the same tables.
std::vector<RowPlan> PlanLaunches(std::span<const Task> tasks, const RowRules& rules);

}  // namespace rnsign::cuda
