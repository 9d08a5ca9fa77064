// The rows that wait for an engine. Each key has a line, and lines take turns. Within a line
// callers take turns, and each one's calls go in order. Not thread-safe.
#pragma once

#include <list>
#include <map>
#include <tuple>
#include <vector>

#include "signer/options.h"
#include "signer/scheduling/job.h"

namespace rnsign {

// Rows that could all go to the same engines.
struct Line {
  const SigningKey* key;
  bool urgent;
  std::string_view engine;
  size_t rows = 0;

  using Lane = std::map<std::pair<uint64_t, size_t>, Piece>;  // By ticket and first row.
  // In the order of their turns, with their owners. None is empty.
  std::list<std::pair<uint64_t, Lane>> lanes;
  std::map<uint64_t, decltype(lanes)::iterator> lane_of;
};

class WorkQueue {
 public:
  // In the order of their turns. None is empty.
  const std::list<Line>& lines() const { return lines_; }

  // A piece that comes back to be redone regains its place.
  void Push(Piece piece);
  // Needs: something besides the queue keeps the job alive.
  void Remove(const Job& job);

  // Moves up to `rows` rows of the callers whose turn it is to `out`, and returns how many. The
  // line goes to the back, or ceases to exist.
  size_t Take(const Line& line, size_t rows, std::vector<Piece>& out);

 private:
  using LineId = std::tuple<const SigningKey*, bool, std::string_view>;
  using Index = std::map<LineId, std::list<Line>::iterator>;

  static LineId IdOf(const Job& job) { return {job.key.get(), job.urgent, job.engine}; }
  // A caller's small urgent calls have a lane apart, so that they never wait for all of a large
  // one.
  static uint64_t OwnerOf(const Job& job) {
    return job.urgent && job.size() <= kSmallBatchItems ? ~job.caller : job.caller;
  }
  void EraseIfEmpty(Index::iterator entry);

  std::list<Line> lines_;
  Index index_;
};

}  // namespace rnsign
