#include "bench/workload.h"

#include <algorithm>

#include "core/hash.h"
#include "core/padding.h"

namespace rnsign::bench {

Workload::Workload(PublicKey key, Algorithm algorithm, size_t count, size_t first)
    : key_(std::move(key)), algorithm_(algorithm), count_(count), verified_(kDistinct) {
  Hasher hasher(Describe(algorithm).hash);
  for (size_t i = 0; i < count; ++i) {
    const ByteView digest = hasher.Update(AsBytes(Message(first + i % kDistinct))).Finish();
    digests_.insert(digests_.end(), digest.begin(), digest.end());
  }
}

ByteView Workload::digest(size_t index) const {
  return digests().subspan(index * DigestBytes(algorithm_), DigestBytes(algorithm_));
}

absl::Status Workload::VerifyCopies(ByteView rows) {
  const AlgorithmInfo& info = Describe(algorithm_);
  std::vector<uint8_t> expected(key_.bytes());
  const size_t i = turn_++ % count_;
  if (info.padding == Padding::kPss) {
    expected = {0xbc};  // The rest depends on the salt.
  } else {
    EncodePkcs1(info.hash, digest(i), expected);
  }
  const bool right =
      rows.size() == count_ * key_.bytes() &&
      std::ranges::equal(rows.first((i + 1) * key_.bytes()).last(expected.size()), expected);
  return right ? absl::OkStatus() : absl::InternalError("a copy was wrong");
}

absl::Status Workload::Verify(ByteView signatures) {
  const size_t bytes = key_.bytes();
  const auto is_right = [&](size_t i) {
    const ByteView signature = signatures.subspan(i * bytes, bytes);
    std::vector<uint8_t>& known = verified_[i % kDistinct];
    if (std::ranges::equal(signature, known)) return true;
    if (!key_.Verifies(algorithm_, digest(i), signature)) return false;
    known.assign(signature.begin(), signature.end());
    return true;
  };
  const bool right = signatures.size() == count_ * bytes &&
                     (Describe(algorithm_).padding == Padding::kPss
                          ? is_right(turn_++ % count_)
                          : std::ranges::all_of(std::views::iota(size_t{0}, count_), is_right));
  return right ? absl::OkStatus() : absl::InternalError("a signature was wrong");
}

}  // namespace rnsign::bench
