// Hashes and pads a call's items into the one buffer that engines read.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "core/public_key.h"
#include "signer/batch.h"

namespace rnsign {

enum class ItemKind : uint8_t { kMessage, kDigest };

// A call's items, wherever the caller keeps them. They are read before the call returns.
struct Items {
  ItemKind kind;
  size_t count;
  absl::FunctionRef<ByteView(size_t index)> at;
};

// The items that cannot be signed, by ascending index.
std::vector<ItemError> FindBadItems(const Items& items, Algorithm algorithm);

// Writes the other items' encodings back to back.
void EncodeItems(const Items& items, std::span<const ItemError> bad, Algorithm algorithm,
                 const PublicKey& key, MutableByteView out);

// Moves the signatures of the good items to their own indices, leaving zeros for `batch.errors`.
void SpreadAroundErrors(SignedBatch& batch);

}  // namespace rnsign
