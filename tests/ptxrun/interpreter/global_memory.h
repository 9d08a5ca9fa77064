// Device memory and pinned host memory, with a record of which bytes have been written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace ptxrun {

// Fills with noise, so that a result which depends on unwritten memory or registers is wrong.
void Poison(void* data, size_t bytes);

struct Region {
  explicit Region(size_t bytes) : data(bytes), written(bytes) { Poison(data.data(), bytes); }

  std::vector<std::byte> data;
  std::vector<uint8_t> written;  // 0 or 1, for each byte.
};

// Some bytes that are known to be in bounds. `written` is null if nothing keeps track.
struct Bytes {
  std::byte* data;
  uint8_t* written;
};

// The top byte of a generic address. No host address has these, so the host cannot use one.
enum Window : uint8_t { kDeviceWindow = 0x0d, kSharedWindow = 0x0e, kLocalWindow = 0x0f };
inline constexpr int kWindowShift = 56;

// One address space for all GPUs, as with unified addressing. No device address is given twice.
class GlobalMemory {
 public:
  static constexpr size_t kLargestAllocation = size_t{1} << 30;

  static bool IsDevice(uint64_t address) { return address >> kWindowShift == kDeviceWindow; }

  uint64_t Allocate(int gpu, size_t bytes);
  bool Free(uint64_t address);
  size_t BytesOn(int gpu) const;
  void* AllocatePinned(size_t bytes);
  bool FreePinned(void* pointer);
  bool IsPinned(uint64_t address) const;

  // Gives null data unless the range is within one allocation. `gpu` is its owner, or -1 for any.
  Bytes Find(int gpu, uint64_t address, size_t size) {
    if (!IsDevice(address)) [[unlikely]]
      return FindPinned(address, size);
    const uint32_t offset = Offset(address);
    if (Index(address) >= allocations_.size()) return {};
    const auto& [owner, region] = allocations_[Index(address)];
    if (!region || (gpu >= 0 && gpu != owner) || offset + size > region->data.size()) return {};
    return {&region->data[offset], &region->written[offset]};
  }

  std::string Describe(uint64_t address) const;

 private:
  struct Allocation {
    int gpu;
    std::unique_ptr<Region> region;
  };

  // An allocation has 4 GB of addresses, and no more alignment than cudaMalloc promises.
  static constexpr uint32_t kStart = (1U << 31) + 256;
  static size_t Index(uint64_t address) { return address >> 32 & 0xffffff; }
  static uint32_t Offset(uint64_t address) { return static_cast<uint32_t>(address) - kStart; }

  Bytes FindPinned(uint64_t address, size_t size) const;

  std::vector<Allocation> allocations_;
  std::map<uint64_t, size_t> pinned_;
};

}  // namespace ptxrun
