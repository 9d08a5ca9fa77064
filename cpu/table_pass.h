// Reading a table at a secret index.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rnsign::cpu {

// out = table[index], after reading every entry in full.
// Needs:  entries of `limbs` limbs, a multiple of 8; `out` and `table` aligned to 64 bytes.
// Secret: the index and the entries.
void SelectEntry(uint64_t* out, const uint64_t* table, uint32_t entries, size_t limbs,
                 uint32_t index);

}  // namespace rnsign::cpu
