// Hashes and pads a call's items into the one buffer that engines read.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "core/hash.h"
#include "core/keys/public_key.h"
#include "signer/batch.h"

namespace rnsign {

// A blinded message is signed as it is, and the algorithm plays no part.
enum class ItemKind : uint8_t { kMessage, kDigest, kBlinded };

// A call's items, wherever the caller keeps them. They are read before the call returns.
struct Items {
  ItemKind kind;
  size_t count;
  absl::FunctionRef<ByteView(size_t index)> at;
};

// The items that cannot be signed, by ascending index.
std::vector<ItemError> FindBadItems(const Items& items, Algorithm algorithm, const PublicKey& key);

// Writes the other items' encodings back to back. `witness`, unless it is null, takes in their
// digests or blinded messages.
void EncodeItems(const Items& items, std::span<const ItemError> bad, Algorithm algorithm,
                 const PublicKey& key, MutableByteView out, Hasher* witness);

// Moves the signatures of the good items to their own indices, leaving zeros for `batch.errors`.
void SpreadAroundErrors(SignedBatch& batch);

}  // namespace rnsign
