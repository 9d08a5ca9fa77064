// The rows that wait for an engine. Each key has a line, first come first served, and lines take
// turns. Not thread-safe.
#pragma once

#include <list>
#include <map>
#include <tuple>
#include <vector>

#include "signer/job.h"

namespace rnsign {

// Rows that could all go to the same engines.
struct Line {
  const SigningKey* key;
  bool urgent;
  std::string_view engine;
  size_t rows = 0;
  std::map<std::pair<uint64_t, size_t>, Piece> pieces;  // By ticket and first row.
};

class WorkQueue {
 public:
  // In the order of their turns. None is empty.
  const std::list<Line>& lines() const { return lines_; }

  // A piece that comes back to be redone regains its place.
  void Push(Piece piece);
  void Remove(const Job& job);

  // Moves up to `rows` rows from the front of the line to `out`, and returns how many. The line
  // goes to the back, or ceases to exist.
  size_t Take(const Line& line, size_t rows, std::vector<Piece>& out);

 private:
  using LineId = std::tuple<const SigningKey*, bool, std::string_view>;
  using Index = std::map<LineId, std::list<Line>::iterator>;

  static LineId IdOf(const Job& job) { return {job.key.get(), job.urgent, job.engine}; }
  void EraseIfEmpty(Index::iterator entry);

  std::list<Line> lines_;
  Index index_;
};

}  // namespace rnsign
