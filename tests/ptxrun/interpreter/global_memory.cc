#include "tests/ptxrun/interpreter/global_memory.h"

#include <bit>
#include <cstdlib>
#include <cstring>

#include "tests/ptxrun/interpreter/report.h"

namespace ptxrun {

void Poison(void* data, size_t bytes) {
  uint64_t noise = 0x9e3779b97f4a7c15;
  for (size_t at = 0; at < bytes; at += sizeof noise) {
    noise = noise * 6364136223846793005 + 1;
    std::memcpy(static_cast<std::byte*>(data) + at, &noise, std::min(sizeof noise, bytes - at));
  }
}

uint64_t GlobalMemory::Allocate(int gpu, size_t bytes) {
  allocations_.push_back({gpu, std::make_unique<Region>(bytes)});
  return uint64_t{kDeviceWindow} << kWindowShift | (allocations_.size() - 1) << 32 | kStart;
}

bool GlobalMemory::Free(uint64_t address) {
  if (!IsDevice(address) || Offset(address) != 0 || !Find(-1, address, 1).data) return false;
  allocations_[Index(address)].region.reset();
  return true;
}

size_t GlobalMemory::BytesOn(int gpu) const {
  size_t bytes = 0;
  for (const auto& [owner, region] : allocations_) {
    if (owner == gpu && region) bytes += region->data.size();
  }
  return bytes;
}

void* GlobalMemory::AllocatePinned(size_t bytes) {
  void* pointer = std::aligned_alloc(256, (bytes / 256 + 1) * 256);
  Poison(pointer, bytes);
  pinned_[reinterpret_cast<uint64_t>(pointer)] = bytes;
  return pointer;
}

bool GlobalMemory::FreePinned(void* pointer) {
  if (pinned_.erase(reinterpret_cast<uint64_t>(pointer)) == 0) return false;
  std::free(pointer);
  return true;
}

bool GlobalMemory::IsPinned(uint64_t address) const { return FindPinned(address, 1).data; }

Bytes GlobalMemory::FindPinned(uint64_t address, size_t size) const {
  const auto after = pinned_.upper_bound(address);
  if (after == pinned_.begin()) return {};
  const auto [start, bytes] = *std::prev(after);
  if (address - start >= bytes || size > bytes - (address - start)) return {};
  return {std::bit_cast<std::byte*>(address), nullptr};
}

std::string GlobalMemory::Describe(uint64_t address) const {
  if (!IsDevice(address) || Index(address) >= allocations_.size()) {
    return Cat("global memory at ", Hex{address});
  }
  const auto& [gpu, region] = allocations_[Index(address)];
  return Cat("global memory at offset ", static_cast<int32_t>(Offset(address)), " of ",
             region ? Cat(region->data.size(), " bytes") : "a freed allocation", " on GPU ", gpu);
}

}  // namespace ptxrun
