#include "signer/scheduling/dispatcher.h"

#include <algorithm>

namespace rnsign {
namespace {

// After this many urgent turns in a row, waiting bulk work gets one.
constexpr size_t kMaxUrgentStreak = 7;

// For an engine that has not been timed, or whose block a key cannot fill. Such engines rank after
// all others, in the order of the list.
constexpr Seconds kLastResort(1e6);

// Keys that can fill a block travel apart from those that cannot.
bool SameClass(const KeyQueue& a, const KeyQueue& b, size_t block_rows) {
  return a.urgent == b.urgent && a.engine == b.engine && a.key->size() == b.key->size() &&
         (a.rows >= block_rows) == (b.rows >= block_rows);
}

size_t KeyGroup(const std::optional<Cost>& cost) { return cost ? cost->capacity.key_group : 1; }

}  // namespace

std::optional<Assignment> Dispatcher::Next(Time now) {
  const bool urgent_first = urgent_streak_ < kMaxUrgentStreak;
  for (const bool urgent : {urgent_first, !urgent_first}) {
    if (auto assignment = NextOf(urgent, now)) {
      urgent_streak_ = urgent ? urgent_streak_ + 1 : 0;
      return assignment;
    }
  }
  return std::nullopt;
}

std::optional<Assignment> Dispatcher::NextOf(bool urgent, Time now) {
  // Key queues that would be sent together wait together, so each such group is judged once.
  struct Judged {
    const KeyQueue* key_queue;
    const EngineInstance* instance;
    size_t block_rows;
  };
  std::vector<Judged> waiting;
  for (const KeyQueue& key_queue : queue_.key_queues()) {
    const auto stands_for_it = [&](const Judged& judged) {
      return SameClass(*judged.key_queue, key_queue, judged.block_rows) &&
             judged.instance->Serves(*key_queue.key);
    };
    if (key_queue.urgent != urgent || std::ranges::any_of(waiting, stands_for_it)) continue;

    const size_t block_rows = BlockRows(key_queue);
    const Choice choice = Choose(key_queue, block_rows, now);
    if (choice.instance == nullptr) {
      if (AwaitsTables(key_queue)) continue;
      Assignment hopeless;
      queue_.Take(key_queue, key_queue.rows, hopeless.pieces);
      return hopeless;
    }
    if (processors_[choice.processor].HasRoom(urgent)) return Assign(choice, now);
    waiting.push_back({&key_queue, choice.instance, block_rows});
  }
  return std::nullopt;
}

bool Dispatcher::AwaitsTables(const KeyQueue& key_queue) const {
  return std::ranges::any_of(processors_, [&](const Processor& processor) {
    return std::ranges::any_of(processor.instances(), [&](const EngineInstance* instance) {
      return (key_queue.engine.empty() || key_queue.engine == instance->name()) &&
             instance->CouldServe(*key_queue.key);
    });
  });
}

size_t Dispatcher::BlockRows(const KeyQueue& key_queue) const {
  size_t rows = 0;
  if (!key_queue.engine.empty()) return rows;
  for (const Processor& processor : processors_) {
    for (const EngineInstance* instance : processor.instances()) {
      const size_t key_group =
          instance->Serves(*key_queue.key) ? KeyGroup(instance->CostFor(key_queue.key->size())) : 1;
      if (key_group > 1) rows = std::max(rows, key_group);
    }
  }
  return rows;
}

Dispatcher::Choice Dispatcher::Choose(const KeyQueue& key_queue, size_t block_rows,
                                      Time now) const {
  Choice best;
  for (size_t p = 0; p < processors_.size(); ++p) {
    const Processor& processor = processors_[p];
    // A launch cannot be interrupted, so urgent work stays on the CPU, which comes first.
    if (key_queue.urgent && !processor.is_cpu() && best.instance != nullptr) continue;
    for (EngineInstance* instance : processor.instances()) {
      if (!instance->Serves(*key_queue.key)) continue;
      if (!key_queue.engine.empty() && key_queue.engine != instance->name()) continue;
      const std::optional<Cost> cost = instance->CostFor(key_queue.key->size());
      Choice choice{instance, p, cost, Gather(key_queue, *instance, KeyGroup(cost), block_rows),
                    kLastResort};
      const bool too_few = KeyGroup(cost) > 1 && key_queue.rows < block_rows;
      if (cost && !too_few) choice.finish = processor.TimeToFinish(*cost, choice.group.rows, now);
      if (choice.finish < best.finish) best = std::move(choice);
    }
  }
  return best;
}

Dispatcher::Group Dispatcher::Gather(const KeyQueue& leader, const EngineInstance& instance,
                                     size_t key_group, size_t block_rows) const {
  Group group{{&leader}, RoundUp(leader.rows, key_group)};
  for (const KeyQueue& key_queue : queue_.key_queues()) {
    if (&key_queue == &leader || !SameClass(leader, key_queue, block_rows) ||
        !instance.Serves(*key_queue.key))
      continue;
    group.key_queues.push_back(&key_queue);
    group.rows += RoundUp(key_queue.rows, key_group);
  }
  return group;
}

Assignment Dispatcher::Assign(const Choice& choice, Time now) {
  Processor& processor = processors_[choice.processor];
  const size_t portion = choice.cost ? processor.Portion(*choice.cost, choice.group.rows) : 1;
  Assignment assignment{.instance = choice.instance, .processor = choice.processor};
  size_t rows = 0;
  for (const KeyQueue* key_queue : choice.group.key_queues) {
    if (rows >= portion) break;
    rows +=
        RoundUp(queue_.Take(*key_queue, portion - rows, assignment.pieces), KeyGroup(choice.cost));
  }
  if (choice.cost) assignment.expected = choice.cost->For(rows);
  assignment.slot = processor.Occupy(assignment.expected, now);
  return assignment;
}

}  // namespace rnsign
