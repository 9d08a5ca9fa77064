// Gives each signature of a launch its row.
#pragma once

#include <span>
#include <vector>

#include "core/engine.h"

namespace rnsign::cuda {

struct Placement {
  const Task* task;
  size_t first_row;
  size_t end_row;  // Past the task's own rows, and the filler that follows them.
};

// Groups the tasks by key, so that neighbouring threads read the same tables. Filler brings each
// key to a multiple of `key_group` rows, and the whole to a multiple of `row_multiple`.
// Gives: placements that cover the rows in order.
std::vector<Placement> PlanRows(std::span<const Task> tasks, size_t key_group, size_t row_multiple);

}  // namespace rnsign::cuda
