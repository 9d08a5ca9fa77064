// 64 bits of SHA-256, for telling millions of things apart in little memory.
#pragma once

#include <cstring>

#include "core/hash.h"

namespace rnsign {

inline uint64_t ShortHash(std::string_view bytes) {
  uint64_t hash = 0;
  std::memcpy(&hash, Hasher(Hash::kSha256).Update(AsBytes(bytes)).Finish().data(), sizeof hash);
  return hash;
}

}  // namespace rnsign
