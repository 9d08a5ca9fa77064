#include "signer/dispatcher.h"

#include <algorithm>

namespace rnsign {
namespace {

// After this many urgent turns in a row, waiting bulk work gets one.
constexpr size_t kMaxUrgentStreak = 7;

// An engine that has not been timed ranks after all that have, in the order of the list.
constexpr Seconds kUntimed(1e6);

bool SameClass(const Line& a, const Line& b) {
  return a.urgent == b.urgent && a.engine == b.engine && a.key->size() == b.key->size();
}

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
  std::vector<std::pair<const Line*, const Station*>> waiting;
  for (const Line& line : queue_.lines()) {
    const auto stands_for_it = [&](const auto& judged) {
      return SameClass(*judged.first, line) && judged.second->Serves(*line.key);
    };
    if (line.urgent != urgent || std::ranges::any_of(waiting, stands_for_it)) continue;

    const Choice choice = Choose(line, now);
    if (choice.station == nullptr) {
      Assignment hopeless;
      queue_.Take(line, line.rows, hopeless.pieces);
      return hopeless;
    }
    if (processors_[choice.processor].FreeSlots() > 0) return Assign(choice, now);
    waiting.emplace_back(&line, choice.station);
  }
  return std::nullopt;
}

Dispatcher::Choice Dispatcher::Choose(const Line& line, Time now) const {
  Choice best;
  for (size_t p = 0; p < processors_.size(); ++p) {
    const Processor& processor = processors_[p];
    // A launch cannot be interrupted, so urgent work stays on the CPU, which comes first.
    if (line.urgent && !processor.is_cpu() && best.station != nullptr) continue;
    for (Station* station : processor.stations()) {
      if (!station->Serves(*line.key)) continue;
      if (!line.engine.empty() && line.engine != station->name()) continue;
      Choice choice{station, p, station->CostFor(line.key->size()), Gather(line, *station)};
      choice.finish =
          choice.cost ? processor.TimeToFinish(*choice.cost, choice.group.rows, now) : kUntimed;
      if (choice.finish < best.finish) best = std::move(choice);
    }
  }
  return best;
}

Dispatcher::Group Dispatcher::Gather(const Line& leader, const Station& station) const {
  Group group{{&leader}, leader.rows};
  for (const Line& line : queue_.lines()) {
    if (&line == &leader || !SameClass(leader, line) || !station.Serves(*line.key)) continue;
    group.lines.push_back(&line);
    group.rows += line.rows;
  }
  return group;
}

Assignment Dispatcher::Assign(const Choice& choice, Time now) {
  Processor& processor = processors_[choice.processor];
  const size_t portion = choice.cost ? processor.Portion(*choice.cost, choice.group.rows) : 1;
  Assignment assignment{.station = choice.station, .processor = choice.processor};
  size_t rows = 0;
  for (const Line* line : choice.group.lines) {
    if (rows < portion) rows += queue_.Take(*line, portion - rows, assignment.pieces);
  }
  if (choice.cost) assignment.expected = choice.cost->For(rows);
  assignment.slot = processor.Occupy(assignment.expected, now);
  return assignment;
}

}  // namespace rnsign
