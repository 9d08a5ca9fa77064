// Keeps secrets out of core dumps, and out of the memory that GMP and OpenSSL free.
#include <gmp.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "core/secret.h"
#include "core/status.h"

namespace rnsign {
namespace {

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

}  // namespace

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
