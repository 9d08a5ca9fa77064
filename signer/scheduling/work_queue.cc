#include "signer/scheduling/work_queue.h"

#include <algorithm>

namespace rnsign {

namespace {

// Moves up to `rows` rows from the front of the lane to `out`, and returns how many.
size_t TakeFromLane(Line::Lane& lane, size_t rows, std::vector<Piece>& out) {
  size_t taken = 0;
  while (taken < rows && !lane.empty()) {
    auto front = lane.extract(lane.begin());
    Piece& piece = front.mapped();
    const size_t count = std::min(rows - taken, piece.count);
    out.push_back({piece.job, piece.first, count});
    taken += count;
    piece.count -= count;
    front.key().second = piece.first += count;
    if (piece.count > 0) lane.insert(std::move(front));
  }
  return taken;
}

void CloseLaneIfEmpty(Line& line, uint64_t owner) {
  if (line.lane_of.at(owner)->second.empty())
    line.lanes.erase(line.lane_of.extract(owner).mapped());
}

}  // namespace

void WorkQueue::Push(Piece piece) {
  const Job& job = *piece.job;
  const auto [entry, is_new] = index_.try_emplace(IdOf(job));
  if (is_new) entry->second = lines_.insert(lines_.end(), {job.key.get(), job.urgent, job.engine});
  Line& line = *entry->second;
  const auto [lane, is_new_lane] = line.lane_of.try_emplace(OwnerOf(job));
  if (is_new_lane) lane->second = line.lanes.insert(line.lanes.end(), {OwnerOf(job), {}});
  line.rows += piece.count;
  const std::pair place(job.ticket, piece.first);
  lane->second->second.emplace(place, std::move(piece));
}

void WorkQueue::Remove(const Job& job) {
  const auto entry = index_.find(IdOf(job));
  if (entry == index_.end() || !entry->second->lane_of.contains(OwnerOf(job))) return;
  Line& line = *entry->second;
  Line::Lane& lane = line.lane_of.at(OwnerOf(job))->second;
  auto piece = lane.lower_bound({job.ticket, 0});
  while (piece != lane.end() && piece->first.first == job.ticket) {
    line.rows -= piece->second.count;
    piece = lane.erase(piece);
  }
  CloseLaneIfEmpty(line, OwnerOf(job));
  EraseIfEmpty(entry);
}

size_t WorkQueue::Take(const Line& line, size_t rows, std::vector<Piece>& out) {
  const auto entry = index_.find({line.key, line.urgent, line.engine});
  auto& lanes = entry->second->lanes;
  const size_t taken = std::min(rows, line.rows);
  for (size_t left = taken; left > 0;) {
    auto& [owner, lane] = lanes.front();
    left -= TakeFromLane(lane, left, out);
    lanes.splice(lanes.end(), lanes, lanes.begin());
    CloseLaneIfEmpty(*entry->second, owner);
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
