// Finds the requests in the parts of a job's inputs, and all else that should be reported.
#pragma once

#include "core/keys/armor.h"
#include "pki/issue/inputs.h"
#include "pki/issue/rules.h"

namespace rnsign::issue {

bool IsPrivateKey(const ArmoredObject& object);

// Gives: at least one entry for each part, numbered by line alone.
std::vector<Entry> Decode(std::vector<Part> parts, Rules rules);

}  // namespace rnsign::issue
