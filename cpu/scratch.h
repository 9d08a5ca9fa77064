// Working memory for secrets. Each thread has its own, used as a stack, so it seldom needs a lock.
#pragma once

#include <vector>

#include "core/secret.h"
#include "cpu/limbs.h"

namespace rnsign::cpu {

// What is taken lasts until this object ends, and is then wiped. Only the newest one on a thread
// may take.
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    Wipe(stack_.words.data() + start_, (stack_.used - start_) * sizeof(uint64_t));
    stack_.used = start_;
  }

  // Gives: zeros, aligned to 64 bytes and padded to a multiple of that.
  uint64_t* Take(size_t words) {
    words = RoundUp(words, 8);
    // Only the longest keys need more, and beside their work an allocation costs nothing.
    if (words > stack_.words.size() - stack_.used) return overflow_.emplace_back(words).data();
    uint64_t* taken = stack_.words.data() + stack_.used;
    stack_.used += words;
    return taken;
  }

 private:
  struct Stack {
    SecretVector<uint64_t> words = SecretVector<uint64_t>(12 << 10);
    size_t used = 0;
  };

  static Stack& OfThisThread() {
    thread_local Stack stack;
    return stack;
  }

  Stack& stack_ = OfThisThread();
  size_t start_ = stack_.used;
  std::vector<SecretVector<uint64_t>> overflow_;
};

}  // namespace rnsign::cpu
