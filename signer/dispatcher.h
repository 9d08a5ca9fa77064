// Decides what runs next and where: each line goes to the engine on which it would finish first,
// and waits for that engine if it is busy. No threads, no locks, no clock of its own.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "signer/processor.h"
#include "signer/work_queue.h"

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
    size_t rows = 0;
  };

  struct Choice {
    Station* station = nullptr;
    size_t processor = 0;
    std::optional<Cost> cost;
    Group group;
    Seconds finish = Seconds::max();
  };

  std::optional<Assignment> NextOf(bool urgent, Time now);
  Choice Choose(const Line& line, Time now) const;
  Group Gather(const Line& leader, const Station& station) const;
  Assignment Assign(const Choice& choice, Time now);

  WorkQueue queue_;
  std::deque<Processor> processors_;
  size_t urgent_streak_ = 0;
};

}  // namespace rnsign
