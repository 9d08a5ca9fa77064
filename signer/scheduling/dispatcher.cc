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
bool SameClass(const Line& a, const Line& b, size_t block_rows) {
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
  // Lines that would be sent together wait together, so each such group is judged once.
  struct Judged {
    const Line* line;
    const Station* station;
    size_t block_rows;
  };
  std::vector<Judged> waiting;
  for (const Line& line : queue_.lines()) {
    const auto stands_for_it = [&](const Judged& judged) {
      return SameClass(*judged.line, line, judged.block_rows) && judged.station->Serves(*line.key);
    };
    if (line.urgent != urgent || std::ranges::any_of(waiting, stands_for_it)) continue;

    const size_t block_rows = BlockRows(line);
    const Choice choice = Choose(line, block_rows, now);
    if (choice.station == nullptr) {
      if (AwaitsTables(line)) continue;
      Assignment hopeless;
      queue_.Take(line, line.rows, hopeless.pieces);
      return hopeless;
    }
    if (processors_[choice.processor].HasRoom(urgent)) return Assign(choice, now);
    waiting.push_back({&line, choice.station, block_rows});
  }
  return std::nullopt;
}

bool Dispatcher::AwaitsTables(const Line& line) const {
  return std::ranges::any_of(processors_, [&](const Processor& processor) {
    return std::ranges::any_of(processor.stations(), [&](const Station* station) {
      return (line.engine.empty() || line.engine == station->name()) &&
             station->CouldServe(*line.key);
    });
  });
}

size_t Dispatcher::BlockRows(const Line& line) const {
  size_t rows = 0;
  if (!line.engine.empty()) return rows;
  for (const Processor& processor : processors_) {
    for (const Station* station : processor.stations()) {
      const size_t key_group =
          station->Serves(*line.key) ? KeyGroup(station->CostFor(line.key->size())) : 1;
      if (key_group > 1) rows = std::max(rows, key_group);
    }
  }
  return rows;
}

Dispatcher::Choice Dispatcher::Choose(const Line& line, size_t block_rows, Time now) const {
  Choice best;
  for (size_t p = 0; p < processors_.size(); ++p) {
    const Processor& processor = processors_[p];
    // A launch cannot be interrupted, so urgent work stays on the CPU, which comes first.
    if (line.urgent && !processor.is_cpu() && best.station != nullptr) continue;
    for (Station* station : processor.stations()) {
      if (!station->Serves(*line.key)) continue;
      if (!line.engine.empty() && line.engine != station->name()) continue;
      const std::optional<Cost> cost = station->CostFor(line.key->size());
      Choice choice{station, p, cost, Gather(line, *station, KeyGroup(cost), block_rows),
                    kLastResort};
      const bool too_few = KeyGroup(cost) > 1 && line.rows < block_rows;
      if (cost && !too_few) choice.finish = processor.TimeToFinish(*cost, choice.group.rows, now);
      if (choice.finish < best.finish) best = std::move(choice);
    }
  }
  return best;
}

Dispatcher::Group Dispatcher::Gather(const Line& leader, const Station& station, size_t key_group,
                                     size_t block_rows) const {
  Group group{{&leader}, RoundUp(leader.rows, key_group)};
  for (const Line& line : queue_.lines()) {
    if (&line == &leader || !SameClass(leader, line, block_rows) || !station.Serves(*line.key))
      continue;
    group.lines.push_back(&line);
    group.rows += RoundUp(line.rows, key_group);
  }
  return group;
}

Assignment Dispatcher::Assign(const Choice& choice, Time now) {
  Processor& processor = processors_[choice.processor];
  const size_t portion = choice.cost ? processor.Portion(*choice.cost, choice.group.rows) : 1;
  Assignment assignment{.station = choice.station, .processor = choice.processor};
  size_t rows = 0;
  for (const Line* line : choice.group.lines) {
    if (rows >= portion) break;
    rows += RoundUp(queue_.Take(*line, portion - rows, assignment.pieces), KeyGroup(choice.cost));
  }
  if (choice.cost) assignment.expected = choice.cost->For(rows);
  assignment.slot = processor.Occupy(assignment.expected, now);
  return assignment;
}

}  // namespace rnsign
