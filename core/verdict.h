// The outcome of checking one signature.
#pragma once

#include <cstdint>

namespace rnsign {

// Fresh or zeroed memory reads as failed, and no single flipped bit makes it pass.
enum class Verdict : uint8_t { kFailed = 0, kPassed = 0xa5 };

}  // namespace rnsign
