#include "signer/scheduling/work_queue.h"

#include <algorithm>

namespace rnsign {

namespace {

// Moves up to `rows` rows from the front of `queued` to `out`, and returns how many.
size_t TakeFromFront(CallerQueue& queued, size_t rows, std::vector<Piece>& out) {
  size_t taken = 0;
  while (taken < rows && !queued.empty()) {
    auto front = queued.extract(queued.begin());
    Piece& piece = front.mapped();
    const size_t count = std::min(rows - taken, piece.count);
    out.push_back({piece.job, piece.first, count});
    taken += count;
    piece.count -= count;
    front.key().second = piece.first += count;
    if (piece.count > 0) queued.insert(std::move(front));
  }
  return taken;
}

void EraseCallerIfEmpty(KeyQueue& key_queue, uint64_t owner) {
  if (key_queue.caller_index.at(owner)->second.empty())
    key_queue.callers.erase(key_queue.caller_index.extract(owner).mapped());
}

}  // namespace

void WorkQueue::Push(Piece piece) {
  const Job& job = *piece.job;
  const auto [entry, is_new] = index_.try_emplace(IdOf(job));
  if (is_new)
    entry->second = key_queues_.insert(key_queues_.end(), {job.key.get(), job.urgent, job.engine});
  KeyQueue& key_queue = *entry->second;
  const auto [queued, is_new_caller] = key_queue.caller_index.try_emplace(OwnerOf(job));
  if (is_new_caller)
    queued->second = key_queue.callers.insert(key_queue.callers.end(), {OwnerOf(job), {}});
  key_queue.rows += piece.count;
  const std::pair place(job.ticket, piece.first);
  queued->second->second.emplace(place, std::move(piece));
}

void WorkQueue::Remove(const Job& job) {
  const auto entry = index_.find(IdOf(job));
  if (entry == index_.end() || !entry->second->caller_index.contains(OwnerOf(job))) return;
  KeyQueue& key_queue = *entry->second;
  CallerQueue& queued = key_queue.caller_index.at(OwnerOf(job))->second;
  auto piece = queued.lower_bound({job.ticket, 0});
  while (piece != queued.end() && piece->first.first == job.ticket) {
    key_queue.rows -= piece->second.count;
    piece = queued.erase(piece);
  }
  EraseCallerIfEmpty(key_queue, OwnerOf(job));
  EraseIfEmpty(entry);
}

size_t WorkQueue::Take(const KeyQueue& key_queue, size_t rows, std::vector<Piece>& out) {
  const auto entry = index_.find({key_queue.key, key_queue.urgent, key_queue.engine});
  auto& callers = entry->second->callers;
  const size_t taken = std::min(rows, key_queue.rows);
  for (size_t left = taken; left > 0;) {
    auto& [owner, queued] = callers.front();
    left -= TakeFromFront(queued, left, out);
    callers.splice(callers.end(), callers, callers.begin());
    EraseCallerIfEmpty(*entry->second, owner);
  }
  entry->second->rows -= taken;
  key_queues_.splice(key_queues_.end(), key_queues_, entry->second);
  EraseIfEmpty(entry);
  return taken;
}

void WorkQueue::EraseIfEmpty(Index::iterator entry) {
  if (entry->second->rows > 0) return;
  key_queues_.erase(entry->second);
  index_.erase(entry);
}

}  // namespace rnsign
