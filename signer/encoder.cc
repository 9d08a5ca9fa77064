#include "signer/encoder.h"

#include <algorithm>

#include "core/padding.h"
#include "core/random.h"

namespace rnsign {

namespace {

absl::Status CheckBlinded(ByteView item, ByteView modulus) {
  if (item.size() != modulus.size())
    return Invalid("the blinded message has ", item.size(), " bytes, and the modulus has ",
                   modulus.size());
  if (std::ranges::lexicographical_compare(item, modulus)) return absl::OkStatus();
  return Invalid("the blinded message is not below the modulus");
}

}  // namespace

std::vector<ItemError> FindBadItems(const Items& items, Algorithm algorithm, const PublicKey& key) {
  std::vector<ItemError> bad;
  if (items.kind == ItemKind::kMessage) return bad;
  const bool blind = items.kind == ItemKind::kBlinded;
  std::vector<uint8_t> modulus(blind ? key.bytes() : 0);
  if (blind) ToBigEndian(key.modulus(), modulus);
  for (size_t i = 0; i < items.count; ++i) {
    absl::Status fits = blind ? CheckBlinded(items.at(i), modulus)
                              : CheckDigestLength(algorithm, items.at(i).size());
    if (!fits.ok()) bad.push_back({i, std::move(fits)});
  }
  return bad;
}

void EncodeItems(const Items& items, std::span<const ItemError> bad, Algorithm algorithm,
                 const PublicKey& key, MutableByteView out, Hasher* witness) {
  const bool blind = items.kind == ItemKind::kBlinded;
  const AlgorithmInfo& info = Describe(blind ? Algorithm::kRs256 : algorithm);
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
    const ByteView item =
        items.kind == ItemKind::kMessage ? hasher.Update(items.at(i)).Finish() : items.at(i);
    if (witness != nullptr) witness->Update(item);
    if (blind) {
      std::ranges::copy(item, out.begin());
    } else if (info.padding == Padding::kPss) {
      EncodePss(info.hash, item, std::span(salts).subspan(i * salt_bytes, salt_bytes), bits,
                out.first(bytes));
    } else {
      EncodePkcs1(info.hash, item, out.first(bytes));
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
