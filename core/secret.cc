#include "core/secret.h"

#include <gmp.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory_resource>
#include <mutex>
#include <new>

#include "core/bytes.h"
#include "core/status.h"

namespace rnsign {
namespace {

constexpr size_t kCacheLine = 64;

class LockedPages final : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t /*alignment*/) override {
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    // Past RLIMIT_MEMLOCK the lock fails, and the pages serve unlocked.
    mlock(pages, bytes);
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

void WipeAndFree(void* block) {
  if (block != nullptr) Wipe(block, malloc_usable_size(block));
  std::free(block);
}

void* MoveAndWipe(void* block, size_t bytes) {
  void* moved = std::malloc(bytes);
  if (moved == nullptr || block == nullptr) return moved;
  std::memcpy(moved, block, std::min(bytes, malloc_usable_size(block)));
  WipeAndFree(block);
  return moved;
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

void WipeGmpMemoryOnFree() {
  static std::once_flag once;
  std::call_once(once, [] {
    const auto reallocate = [](void* block, size_t /*old_bytes*/, size_t bytes) {
      void* moved = MoveAndWipe(block, bytes);
      RNSIGN_CHECK(moved != nullptr);
      return moved;
    };
    mp_set_memory_functions(nullptr, reallocate, [](void* block, size_t) { WipeAndFree(block); });
  });
}

void HardenProcess() {
  const rlimit no_core{.rlim_cur = 0, .rlim_max = 0};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_DUMPABLE, 0);
  WipeGmpMemoryOnFree();
  CRYPTO_set_mem_functions(
      [](size_t bytes, const char*, int) { return std::malloc(bytes); },
      [](void* block, size_t bytes, const char*, int) { return MoveAndWipe(block, bytes); },
      [](void* block, const char*, int) { WipeAndFree(block); });
  // At exit, gRPC's threads may still be using it.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

}  // namespace rnsign
