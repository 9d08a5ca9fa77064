// Keys for testing and timing engines. Anyone can compute them: they protect nothing.
#pragma once

#include <vector>

#include "core/engine.h"
#include "core/keys/private_key.h"

namespace rnsign {

// A key that fills its size, with e = 65537. The irregular one has six primes and 3072 bits.
const PrivateKey& TestKey(KeySize size);

// Inputs whose signatures are known in advance, because they were made from them with the public
// key, and the buffers for an engine's attempt at them.
class KnownAnswers {
 public:
  // Only the first few answers are distinct, so that a large count is cheap.
  KnownAnswers(const PublicKey& key, size_t count);

  // Forgets the last attempt.
  Task NewTask(const KeyTables& tables);
  // Whether every signature passed its check, and is right.
  bool Solved() const;

 private:
  std::vector<uint8_t> inputs_, answers_, signatures_;
  std::vector<Verdict> verdicts_;
};

}  // namespace rnsign
