// Carries out an assignment on its engine, and reports what went wrong.
#pragma once

#include <vector>

#include "signer/scheduling/dispatcher.h"

namespace rnsign {

struct Outcome {
  // For each piece, whether every signature passed. The other pieces are blank again.
  std::vector<bool> signed_pieces;
  std::vector<Fault> faults;
  Time start, end;  // Of the signing alone.
};

Outcome Execute(const Assignment& assignment, Partner* partner, const Clock& clock);

}  // namespace rnsign
