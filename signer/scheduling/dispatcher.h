// Decides what runs next and where: each key queue goes to the engine on which it would finish
// first, and waits for that engine if it is busy. Of the work that could start, that of the lowest
// rank does. No threads, no locks, no clock of its own.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "signer/scheduling/processor.h"
#include "signer/scheduling/work_queue.h"

namespace rnsign {

struct Assignment {
  std::vector<Piece> pieces;
  EngineInstance* instance = nullptr;  // Null if no engine is left for these pieces.
  size_t processor = 0;
  size_t slot = 0;
  Seconds expected{};       // Zero if the engine has not been timed.
  bool interrupts = false;  // The slot has a bulk turn, which stands still for this one.
};

class Dispatcher {
 public:
  WorkQueue& queue() { return queue_; }
  std::deque<Processor>& processors() { return processors_; }

  // Takes work from the queue and occupies a slot for it, unless all of it should wait.
  std::optional<Assignment> Next(Time now);
  // Gives back what `Next` occupied.
  void Finish(const Assignment& assignment);

 private:
  // Key queues that one launch could hold.
  struct Group {
    std::vector<const KeyQueue*> key_queues;
    size_t rows = 0;  // Each key queue's, rounded up to the engine's key group.
  };

  // Key queues for which `Choose` would give the same answer, and so is asked once.
  struct Class {
    const KeyQueue* example;
    uint64_t instances;  // A bit for each that may sign them.
    size_t block_rows;
    PerProcessorKind<Rank> first_rank;
  };

  struct Choice {
    EngineInstance* instance = nullptr;
    size_t processor = 0;
    std::optional<Cost> cost;
    Group group;
    Seconds finish = Seconds::max();
    Rank rank;  // Of the first caller in its class, on that processor.
  };

  bool HasRoom(bool urgent) const;
  uint64_t InstancesFor(const KeyQueue& key_queue) const;
  void Classify(const KeyQueue& key_queue, uint64_t instances, std::vector<Class>& classes) const;
  std::optional<Assignment> NextOf(std::span<const Class> classes, Time now);
  bool CanStart(const Processor& processor, bool urgent, Rank rank) const;
  bool BulkGoesFirst(Rank bulk, Rank urgent, ProcessorKind kind) const;
  // For a key queue that no engine serves: whether one is left that will, once it has the key's
  // tables.
  bool AwaitsTables(const KeyQueue& key_queue) const;
  // The rows that this queue's key needs to fill a block of an engine that takes one key to a
  // block. 0 if there is no such engine, or no choice.
  size_t BlockRows(const KeyQueue& key_queue) const;
  Choice Choose(const KeyQueue& key_queue, size_t block_rows, Time now) const;
  Group Gather(const KeyQueue& leader, const EngineInstance& instance, size_t key_group,
               size_t block_rows) const;
  Assignment Assign(Choice choice, Time now);

  WorkQueue queue_;
  std::deque<Processor> processors_;
  PerProcessorKind<size_t> urgent_streak_;
};

}  // namespace rnsign
