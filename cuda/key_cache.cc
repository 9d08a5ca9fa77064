#include "cuda/key_cache.h"

namespace rnsign::cuda {

GuardedBuffer KeyCache::Find(const void* key) {
  const MutexLock lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->second;
}

void KeyCache::Insert(const void* key, GuardedBuffer image) {
  Entries evicted;
  const MutexLock lock(mutex_);
  Evict(key, evicted);  // Another launch may have uploaded it meanwhile.
  bytes_ += image->bytes().size();
  index_[key] = entries_.emplace(entries_.begin(), key, std::move(image));
  while (bytes_ > capacity_bytes_) Evict(entries_.back().first, evicted);
}

void KeyCache::Erase(const void* key) {
  Entries evicted;
  const MutexLock lock(mutex_);
  Evict(key, evicted);
}

void KeyCache::Evict(const void* key, Entries& evicted) {
  const auto entry = index_.extract(key);
  if (entry.empty()) return;
  bytes_ -= entry.mapped()->second->bytes().size();
  evicted.splice(evicted.end(), entries_, entry.mapped());
}

}  // namespace rnsign::cuda
