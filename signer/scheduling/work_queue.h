// The rows that wait for an engine. Each key has a queue, and those take turns. Within one, each
// caller has a queue, and those take turns too. A caller's calls go in order. Not thread-safe.
#pragma once

#include <list>
#include <map>
#include <tuple>
#include <vector>

#include "signer/options.h"
#include "signer/scheduling/job.h"

namespace rnsign {

// One caller's rows, by ticket and first row.
using CallerQueue = std::map<std::pair<uint64_t, size_t>, Piece>;

// Rows that could all go to the same engines.
struct KeyQueue {
  const SigningKey* key;
  bool urgent;
  std::string_view engine;
  size_t rows = 0;

  // In the order of their turns, with their owners. None is empty.
  std::list<std::pair<uint64_t, CallerQueue>> callers;
  std::map<uint64_t, decltype(callers)::iterator> caller_index;
};

class WorkQueue {
 public:
  // In the order of their turns. None is empty.
  const std::list<KeyQueue>& key_queues() const { return key_queues_; }

  // A piece that comes back to be redone regains its place.
  void Push(Piece piece);
  // Needs: something besides the queue keeps the job alive.
  void Remove(const Job& job);

  // Moves up to `rows` rows of the callers whose turn it is to `out`, and returns how many. The
  // key queue goes to the back, or ceases to exist.
  size_t Take(const KeyQueue& key_queue, size_t rows, std::vector<Piece>& out);

 private:
  using KeyQueueId = std::tuple<const SigningKey*, bool, std::string_view>;
  using Index = std::map<KeyQueueId, std::list<KeyQueue>::iterator>;

  static KeyQueueId IdOf(const Job& job) { return {job.key.get(), job.urgent, job.engine}; }
  // A caller's small urgent calls have a queue apart, so that they never wait for all of a large
  // one.
  static uint64_t OwnerOf(const Job& job) {
    return job.urgent && job.size() <= kSmallBatchItems ? ~job.caller : job.caller;
  }
  void EraseIfEmpty(Index::iterator entry);

  std::list<KeyQueue> key_queues_;
  Index index_;
};

}  // namespace rnsign
