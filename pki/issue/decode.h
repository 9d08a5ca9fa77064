// Finds the requests in the parts of a job's inputs, and all else that should be reported.
#pragma once

#include "pki/issue/entry.h"
#include "pki/issue/rules.h"
#include "pki/issue/sources.h"

namespace rnsign::issue {

// Gives: at least one entry for each part, numbered by line alone.
std::vector<Entry> Decode(const std::vector<Part>& parts, Rules rules);

}  // namespace rnsign::issue
