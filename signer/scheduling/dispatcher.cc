#include "signer/scheduling/dispatcher.h"

#include <algorithm>

namespace rnsign {
namespace {

// After this many urgent turns in a row, waiting bulk work gets one if its caller is due.
constexpr size_t kMaxUrgentStreak = 7;

// What callers are charged for a turn on an engine that has not been timed.
constexpr Seconds kUntimedTurn(0.001);

// For an engine that has not been timed, or whose block a key cannot fill. Such engines rank after
// all others, in the order of the list.
constexpr Seconds kLastResort(1e6);

// Keys that can fill a block travel apart from those that cannot.
bool TravelTogether(const KeyQueue& a, const KeyQueue& b, size_t block_rows) {
  return a.urgent == b.urgent && a.engine == b.engine && a.key->size() == b.key->size() &&
         (a.rows >= block_rows) == (b.rows >= block_rows);
}

bool MaySign(const EngineInstance& instance, const KeyQueue& key_queue) {
  return instance.Serves(*key_queue.key) &&
         (key_queue.engine.empty() || key_queue.engine == instance.name());
}

size_t KeyGroup(const std::optional<Cost>& cost) { return cost ? cost->capacity.key_group : 1; }

}  // namespace

std::optional<Assignment> Dispatcher::Next(Time now) {
  const bool bulk_has_room = HasRoom(/*urgent=*/false);
  if (!bulk_has_room && !(queue_.has_urgent_rows() && HasRoom(/*urgent=*/true)))
    return std::nullopt;
  std::vector<Class> classes;
  for (const KeyQueue& key_queue : queue_.key_queues()) {
    if (!key_queue.urgent && !bulk_has_room) continue;
    if (const uint64_t instances = InstancesFor(key_queue); instances != 0) {
      Classify(key_queue, instances, classes);
    } else if (!AwaitsTables(key_queue)) {
      Assignment hopeless;
      const auto no_time = [](size_t /*rows*/) { return Seconds::zero(); };
      queue_.Take({&key_queue}, {ProcessorKind::kCpu, key_queue.rows, 1, no_time}, hopeless.pieces);
      return hopeless;
    }
  }
  return NextOf(classes, now);
}

void Dispatcher::Finish(const Assignment& assignment) {
  Processor& processor = processors_[assignment.processor];
  assignment.interrupts ? processor.EndInterruption(assignment.slot)
                        : processor.Vacate(assignment.slot);
}

bool Dispatcher::HasRoom(bool urgent) const {
  return std::ranges::any_of(processors_, [&](const Processor& processor) {
    return processor.HasRoom(urgent) || (urgent && processor.CanInterrupt());
  });
}

uint64_t Dispatcher::InstancesFor(const KeyQueue& key_queue) const {
  static_assert(kMaxInstances <= 64);
  uint64_t instances = 0;
  for (const Processor& processor : processors_) {
    for (const EngineInstance* instance : processor.instances()) {
      if (MaySign(*instance, key_queue)) instances |= uint64_t{1} << instance->index();
    }
  }
  return instances;
}

void Dispatcher::Classify(const KeyQueue& key_queue, uint64_t instances,
                          std::vector<Class>& classes) const {
  const auto own = std::ranges::find_if(classes, [&](const Class& each) {
    return each.instances == instances && TravelTogether(*each.example, key_queue, each.block_rows);
  });
  const PerProcessorKind<Rank> rank{key_queue.FirstRank(ProcessorKind::kCpu),
                                    key_queue.FirstRank(ProcessorKind::kGpu)};
  if (own == classes.end()) {
    classes.push_back({&key_queue, instances, BlockRows(key_queue), rank});
    return;
  }
  for (const ProcessorKind kind : kProcessorKinds)
    own->first_rank[kind] = std::min(own->first_rank[kind], rank[kind]);
}

std::optional<Assignment> Dispatcher::NextOf(std::span<const Class> classes, Time now) {
  PerProcessorKind<std::optional<Choice>> bulk, urgent;
  for (const Class& each : classes) {
    Choice choice = Choose(*each.example, each.block_rows, now);
    const Processor& processor = processors_[choice.processor];
    choice.rank = each.first_rank[processor.kind()];
    if (choice.instance == nullptr || !CanStart(processor, each.example->urgent, choice.rank))
      continue;
    std::optional<Choice>& best = (each.example->urgent ? urgent : bulk)[processor.kind()];
    if (!best || choice.rank < best->rank) best = std::move(choice);
  }
  for (const ProcessorKind kind : kProcessorKinds) {
    if (bulk[kind] &&
        (!urgent[kind] || BulkGoesFirst(bulk[kind]->rank, urgent[kind]->rank, kind))) {
      urgent_streak_[kind] = 0;
      return Assign(*std::move(bulk[kind]), now);
    }
    if (urgent[kind]) {
      ++urgent_streak_[kind];
      return Assign(*std::move(urgent[kind]), now);
    }
  }
  return std::nullopt;
}

// Only a caller within its share interrupts. Turns are charged as they begin, so one whose own bulk
// turn is running may seem to be ahead by that much. Beside a turn that is longer than the usual
// lead, the slot's patience leaves bulk work its half.
bool Dispatcher::CanStart(const Processor& processor, bool urgent, Rank rank) const {
  if (processor.HasRoom(urgent)) return true;
  const Seconds lead = std::max(TimeShares::kUrgentLead, processor.LongestBulkTurn());
  return urgent && processor.CanInterrupt() && rank.used <= queue_.par(processor.kind()) + lead;
}

// Urgency moves a caller's work forward, and does not enlarge its share.
bool Dispatcher::BulkGoesFirst(Rank bulk, Rank urgent, ProcessorKind kind) const {
  const Seconds par = queue_.par(kind);
  if (urgent.used > par + TimeShares::kUrgentLead && bulk.used < urgent.used) return true;
  return urgent_streak_[kind] >= kMaxUrgentStreak && bulk.used <= std::max(urgent.used, par);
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
      if (!MaySign(*instance, key_queue)) continue;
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
    if (&key_queue == &leader || !TravelTogether(leader, key_queue, block_rows) ||
        !instance.Serves(*key_queue.key))
      continue;
    group.key_queues.push_back(&key_queue);
    group.rows += RoundUp(key_queue.rows, key_group);
  }
  return group;
}

Assignment Dispatcher::Assign(Choice choice, Time now) {
  Processor& processor = processors_[choice.processor];
  const size_t portion = choice.cost ? processor.Portion(*choice.cost, choice.group.rows) : 1;
  Assignment assignment{.instance = choice.instance, .processor = choice.processor};
  const bool urgent = choice.group.key_queues.front()->urgent;
  const auto time = [&](size_t rows) {
    return choice.cost ? choice.cost->For(rows) : kUntimedTurn;
  };
  const size_t rows =
      queue_.Take(std::move(choice.group.key_queues),
                  {processor.kind(), portion, KeyGroup(choice.cost), time}, assignment.pieces);
  if (choice.cost) assignment.expected = choice.cost->For(rows);
  assignment.interrupts = !processor.HasRoom(urgent);
  assignment.slot = assignment.interrupts ? processor.Interrupt(time(rows))
                                          : processor.Occupy(assignment.expected, now);
  if (processor.is_cpu() && !urgent) processor.AllowInterruptions(assignment.slot, time(rows));
  return assignment;
}

}  // namespace rnsign
