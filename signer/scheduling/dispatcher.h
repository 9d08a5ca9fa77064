// Decides what runs next and where: each line goes to the engine on which it would finish first,
// and waits for that engine if it is busy. No threads, no locks, no clock of its own.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "signer/scheduling/processor.h"
#include "signer/scheduling/work_queue.h"

namespace rnsign {

struct Assignment {
  std::vector<Piece> pieces;
  Station* station = nullptr;  // Null if no engine is left for these pieces.
  size_t processor = 0;
  size_t slot = 0;
  Seconds expected{};  // Zero if the engine has not been timed.
};

class Dispatcher {
 public:
  WorkQueue& queue() { return queue_; }
  std::deque<Processor>& processors() { return processors_; }

  // Takes work from the queue and occupies a slot for it, unless all of it should wait.
  std::optional<Assignment> Next(Time now);

 private:
  // Lines that one launch could hold, the leader first.
  struct Group {
    std::vector<const Line*> lines;
    size_t rows = 0;  // Each line's, rounded up to the engine's key group.
  };

  struct Choice {
    Station* station = nullptr;
    size_t processor = 0;
    std::optional<Cost> cost;
    Group group;
    Seconds finish = Seconds::max();
  };

  std::optional<Assignment> NextOf(bool urgent, Time now);
  // For a line that no engine serves: whether one is left that will, once it has the key's tables.
  bool AwaitsTables(const Line& line) const;
  // The rows that this line's key needs to fill a block of an engine that takes one key to a block.
  // 0 if there is no such engine, or no choice.
  size_t BlockRows(const Line& line) const;
  Choice Choose(const Line& line, size_t block_rows, Time now) const;
  Group Gather(const Line& leader, const Station& station, size_t key_group,
               size_t block_rows) const;
  Assignment Assign(const Choice& choice, Time now);

  WorkQueue queue_;
  std::deque<Processor> processors_;
  size_t urgent_streak_ = 0;
};

}  // namespace rnsign
