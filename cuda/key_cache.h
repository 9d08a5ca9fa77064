// The key images that lie on a device. The least recently used make way for new ones.
#pragma once

#include <list>
#include <unordered_map>

#include "core/mutex.h"
#include "cuda/guarded_device.h"

namespace rnsign::cuda {

// Room for over a thousand keys of any size on any engine.
inline constexpr size_t kKeyCacheBytes = size_t{384} << 20;

// Safe to use from many threads. An image is wiped once it has left the cache and no launch holds
// it.
class KeyCache {
 public:
  KeyCache(std::shared_ptr<GuardedDevice> device, size_t capacity_bytes)
      : device_(std::move(device)), capacity_bytes_(capacity_bytes) {}

  // Null if the key's image is not there.
  GuardedBuffer Find(const void* key);
  void Insert(const void* key, GuardedBuffer image);
  void Erase(const void* key);

 private:
  using Entries = std::list<std::pair<const void*, GuardedBuffer>>;

  // Freeing is slow, so `evicted` should outlive it.
  void Evict(const void* key, Entries& evicted) RNSIGN_REQUIRES(mutex_);

  std::shared_ptr<GuardedDevice> device_;  // Kept alive for the images' sake.
  size_t capacity_bytes_;
  Mutex mutex_;
  Entries entries_ RNSIGN_GUARDED_BY(mutex_);  // The most recently used first.
  std::unordered_map<const void*, Entries::iterator> index_ RNSIGN_GUARDED_BY(mutex_);
  size_t bytes_ RNSIGN_GUARDED_BY(mutex_) = 0;
};

}  // namespace rnsign::cuda
