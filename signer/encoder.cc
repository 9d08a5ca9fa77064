#include "signer/encoder.h"

#include <algorithm>

#include "core/hash.h"
#include "core/padding.h"
#include "core/random.h"

namespace rnsign {

std::vector<ItemError> FindBadItems(const Items& items, Algorithm algorithm) {
  std::vector<ItemError> bad;
  if (items.kind != ItemKind::kDigest) return bad;
  for (size_t i = 0; i < items.count; ++i) {
    absl::Status fits = CheckDigestLength(algorithm, items.at(i).size());
    if (!fits.ok()) bad.push_back({i, std::move(fits)});
  }
  return bad;
}

void EncodeItems(const Items& items, std::span<const ItemError> bad, Algorithm algorithm,
                 const PublicKey& key, MutableByteView out) {
  const AlgorithmInfo& info = Describe(algorithm);
  const size_t bits = key.bits();
  const size_t bytes = key.bytes();
  Hasher hasher(info.hash);
  const size_t salt_bytes = info.padding == Padding::kPss ? hasher.digest_bytes() : 0;
  std::vector<uint8_t> salts(items.count * salt_bytes);
  if (!salts.empty()) FillRandom(salts);

  for (size_t i = 0; i < items.count; ++i) {
    if (!bad.empty() && bad.front().index == i) {
      bad = bad.subspan(1);
      continue;
    }
    const ByteView digest =
        items.kind == ItemKind::kDigest ? items.at(i) : hasher.Update(items.at(i)).Finish();
    if (info.padding == Padding::kPss) {
      EncodePss(info.hash, digest, std::span(salts).subspan(i * salt_bytes, salt_bytes), bits,
                out.first(bytes));
    } else {
      EncodePkcs1(info.hash, digest, out.first(bytes));
    }
    out = out.subspan(bytes);
  }
}

void SpreadAroundErrors(SignedBatch& batch) {
  if (batch.errors.empty()) return;
  const size_t bytes = batch.signature_bytes;
  std::vector<uint8_t> spread(batch.signatures.size() + batch.errors.size() * bytes);
  auto error = batch.errors.begin();
  for (size_t i = 0, good = 0; good < batch.size(); ++i) {
    if (error != batch.errors.end() && error->index == i) {
      ++error;
    } else {
      std::ranges::copy(batch.signature(good++), &spread[i * bytes]);
    }
  }
  batch.signatures = std::move(spread);
}

}  // namespace rnsign
