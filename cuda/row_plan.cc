#include "cuda/row_plan.h"

#include <thrust/execution_policy.h>
#include <thrust/sort.h>

#include <functional>

namespace rnsign::cuda {

std::vector<Placement> PlanRows(std::span<const Task> tasks, size_t key_group,
                                size_t row_multiple) {
  std::vector<Placement> plan;
  for (const Task& task : tasks) {
    if (!task.verdicts.empty()) plan.push_back({.task = &task});
  }
  thrust::stable_sort(thrust::host, plan.data(), plan.data() + plan.size(),
                      [](const Placement& a, const Placement& b) {
                        return std::less<>()(a.task->key, b.task->key);
                      });
  size_t row = 0;
  for (size_t i = 0; i < plan.size(); ++i) {
    const bool last = i + 1 == plan.size();
    plan[i].first_row = row;
    row += plan[i].task->verdicts.size();
    if (last || plan[i + 1].task->key != plan[i].task->key) row = RoundUp(row, key_group);
    if (last) row = RoundUp(row, row_multiple);
    plan[i].end_row = row;
  }
  return plan;
}

}  // namespace rnsign::cuda
