// The few names of Catch2 3 that the engines' tests use and Catch2 2 lacks.
#pragma once

#include <catch2/catch.hpp>

#define SKIP(reason)             \
  do {                           \
    WARN("skipped: " << reason); \
    return;                      \
  } while (false)

namespace Catch {

inline unsigned getSeed() { return rngSeed(); }

namespace Detail {

// The registry takes a raw pointer, and owns it.
template <class T, class... Arguments>
T* make_unique(const Arguments&... arguments) {
  return new T(arguments...);
}

}  // namespace Detail
}  // namespace Catch
