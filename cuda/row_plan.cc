#include "cuda/row_plan.h"

#include <algorithm>

namespace rnsign::cuda {
namespace {

Task PartOf(const Task& task, size_t first, size_t count) {
  const size_t bytes = task.inputs.size() / task.verdicts.size();
  return {.key = task.key,
          .inputs = task.inputs.subspan(first * bytes, count * bytes),
          .signatures = task.signatures.subspan(first * bytes, count * bytes),
          .verdicts = task.verdicts.subspan(first, count)};
}

}  // namespace

std::vector<RowPlan> PlanLaunches(std::span<const Task> tasks, const RowRules& rules) {
  std::vector<Task> by_key(tasks.begin(), tasks.end());
  std::ranges::stable_sort(by_key, {}, &Task::key);

  std::vector<RowPlan> plans;
  for (const Task& task : by_key) {
    for (size_t placed = 0; placed < task.verdicts.size();) {
      size_t row = rules.most_rows;
      if (!plans.empty()) {
        Placement& last = plans.back().back();
        if (last.task.key != task.key) last.end_row = RoundUp(last.end_row, rules.key_group);
        row = last.end_row;
      }
      if (row == rules.most_rows) {
        plans.emplace_back();
        row = 0;
      }
      const size_t count = std::min(task.verdicts.size() - placed, rules.most_rows - row);
      plans.back().push_back({PartOf(task, placed, count), row, row + count});
      placed += count;
    }
  }
  for (RowPlan& plan : plans)
    plan.back().end_row = RoundUp(plan.back().end_row, rules.row_multiple);
  return plans;
}

}  // namespace rnsign::cuda
