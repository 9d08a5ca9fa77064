#include "signer/work_queue.h"

#include <algorithm>

namespace rnsign {

void WorkQueue::Push(Piece piece) {
  const Job& job = *piece.job;
  const auto [entry, is_new] = index_.try_emplace(IdOf(job));
  if (is_new) entry->second = lines_.insert(lines_.end(), {job.key.get(), job.urgent, job.engine});
  entry->second->rows += piece.count;
  const std::pair place(job.ticket, piece.first);
  entry->second->pieces.emplace(place, std::move(piece));
}

void WorkQueue::Remove(const Job& job) {
  const auto entry = index_.find(IdOf(job));
  if (entry == index_.end()) return;
  Line& line = *entry->second;
  const uint64_t ticket = job.ticket;
  auto piece = line.pieces.lower_bound({ticket, 0});
  while (piece != line.pieces.end() && piece->first.first == ticket) {
    line.rows -= piece->second.count;
    piece = line.pieces.erase(piece);
  }
  EraseIfEmpty(entry);
}

size_t WorkQueue::Take(const Line& line, size_t rows, std::vector<Piece>& out) {
  const auto entry = index_.find({line.key, line.urgent, line.engine});
  auto& pieces = entry->second->pieces;
  const size_t taken = std::min(rows, line.rows);
  for (size_t left = taken; left > 0;) {
    auto front = pieces.extract(pieces.begin());
    Piece& piece = front.mapped();
    const size_t count = std::min(left, piece.count);
    out.push_back({piece.job, piece.first, count});
    left -= count;
    piece.count -= count;
    front.key().second = piece.first += count;
    if (piece.count > 0) pieces.insert(std::move(front));
  }
  entry->second->rows -= taken;
  lines_.splice(lines_.end(), lines_, entry->second);
  EraseIfEmpty(entry);
  return taken;
}

void WorkQueue::EraseIfEmpty(Index::iterator entry) {
  if (entry->second->rows > 0) return;
  lines_.erase(entry->second);
  index_.erase(entry);
}

}  // namespace rnsign
