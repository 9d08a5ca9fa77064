#include "core/secret.h"

#include <sys/mman.h>

#include <array>
#include <cstring>
#include <memory_resource>
#include <mutex>
#include <new>

#include "core/bytes.h"
#include "core/memory_lock.h"

namespace rnsign {
namespace {

constexpr size_t kCacheLine = 64;

class LockedPages final : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t /*alignment*/) override {
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    LockPages(pages, bytes);
    madvise(pages, bytes, MADV_DONTDUMP);
    return pages;
  }
  void do_deallocate(void* pages, size_t bytes, size_t /*alignment*/) override {
    munmap(pages, bytes);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

struct SecretHeap {
  std::mutex mutex;
  LockedPages pages;
  std::pmr::unsynchronized_pool_resource pool{&pages};
};

// Never destroyed: static and thread-local objects free their secrets in any order.
SecretHeap& Heap() {
  static auto* const heap = new SecretHeap;
  return *heap;
}

// The last thing that was copied stays in the vector registers, and a signal or the dynamic linker
// would later save it to the stack. The attribute zeroes those of the base instruction set. None
// holds a value across `WipeStack`, which calls the C library.
[[gnu::noinline, gnu::zero_call_used_regs("all")]] void WipeRegisters() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx") != 0) asm volatile("vzeroall");
  if (__builtin_cpu_supports("avx512f") != 0) {
    asm volatile(
        ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        "vpxord %zmm\\n, %zmm\\n, %zmm\\n\n"
        ".endr");
  }
#endif
}

}  // namespace

void Wipe(void* data, size_t bytes) {
  if (bytes != 0) explicit_bzero(data, bytes);
}

[[gnu::noinline]] void WipeStack() {
  std::array<uint8_t, size_t{64} << 10> frames;
  WipeRegisters();
  Wipe(frames.data(), frames.size());
}

void* AllocateSecret(size_t bytes) {
  const std::scoped_lock lock(Heap().mutex);
  return Heap().pool.allocate(RoundUp(bytes, kCacheLine), kCacheLine);
}

void FreeSecret(void* data, size_t bytes) {
  Wipe(data, bytes);
  const std::scoped_lock lock(Heap().mutex);
  Heap().pool.deallocate(data, RoundUp(bytes, kCacheLine), kCacheLine);
}

}  // namespace rnsign
