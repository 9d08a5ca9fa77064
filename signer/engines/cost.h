// How long an engine takes at one key size.
#pragma once

#include <algorithm>

#include "core/engine.h"
#include "signer/clock.h"

namespace rnsign {

struct Cost {
  Capacity capacity;
  Seconds lone{};       // One signature.
  Seconds full_wave{};  // `capacity.wave` signatures.

  // Whole waves, and then a partial one, taken to lie on the line between the two measurements.
  Seconds For(size_t signatures) const {
    const size_t waves = signatures / capacity.wave;
    const size_t rest = signatures % capacity.wave;
    const Seconds whole = full_wave * waves;
    return rest == 0 ? whole : whole + lone + (full_wave - lone) * (rest - 1) / (capacity.wave - 1);
  }

  // The signatures of the whole waves that fit in `limit`, or of one wave if none does.
  size_t SignaturesWithin(Seconds limit) const {
    constexpr Seconds kShortest(1e-6);
    const auto waves = static_cast<size_t>(limit / std::max(full_wave, kShortest));
    return capacity.wave * std::max<size_t>(waves, 1);
  }
};

}  // namespace rnsign
