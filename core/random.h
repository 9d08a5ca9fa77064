// Unpredictable bytes, from OpenSSL's generator.
#pragma once

#include <openssl/rand.h>

#include "core/bytes.h"
#include "core/status.h"

namespace rnsign {

inline void FillRandom(MutableByteView bytes) {
  RNSIGN_CHECK(RAND_bytes_ex(nullptr, bytes.data(), bytes.size(), 0) == 1);
}

// Needs: 0 < bound, and far below 2^64 if the bias is to be negligible.
inline size_t RandomBelow(size_t bound) {
  uint64_t value = 0;
  FillRandom({reinterpret_cast<uint8_t*>(&value), sizeof value});
  return value % bound;
}

}  // namespace rnsign
