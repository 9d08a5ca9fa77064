// Memory for secrets: locked against swap where permitted, left out of core dumps, wiped when
// freed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace rnsign {

// Zeroes memory in a way that the optimiser cannot drop.
void Wipe(void* data, size_t bytes);

// Zeroes the registers, and the stack below the caller, where the functions it called have left
// their temporaries.
void WipeStack();

// Gives: memory aligned to a cache line.
void* AllocateSecret(size_t bytes);
void FreeSecret(void* data, size_t bytes);

template <class T>
struct SecretAllocator {
  using value_type = T;

  SecretAllocator() = default;
  template <class U>
  explicit SecretAllocator(const SecretAllocator<U>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(AllocateSecret(count * sizeof(T))); }
  void deallocate(T* data, size_t count) { FreeSecret(data, count * sizeof(T)); }
  bool operator==(const SecretAllocator&) const = default;
};

template <class T>
using SecretVector = std::vector<T, SecretAllocator<T>>;
using SecretBytes = SecretVector<uint8_t>;

// Makes GMP wipe what it frees. Safe at any time, as its blocks still come from malloc.
void WipeGmpMemoryOnFree();

// Turns core dumps off and makes OpenSSL wipe what it frees. Call it first in `main`.
void HardenProcess();

}  // namespace rnsign
