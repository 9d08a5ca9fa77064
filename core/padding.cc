#include "core/padding.h"

#include <algorithm>
#include <array>

#include "core/hash.h"
#include "core/status.h"

namespace rnsign {
namespace {

using namespace std::string_view_literals;

// The DER of a DigestInfo, up to the digest itself.
std::string_view DigestInfoPrefix(Hash hash) {
  constexpr std::array kPrefixes = {
      "\x30\x21\x30\x09\x06\x05\x2b\x0e\x03\x02\x1a\x05\x00\x04\x14"sv,
      "\x30\x2d\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x04\x05\x00\x04\x1c"sv,
      "\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01\x05\x00\x04\x20"sv,
      "\x30\x41\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x02\x05\x00\x04\x30"sv,
      "\x30\x51\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x03\x05\x00\x04\x40"sv};
  return kPrefixes.at(static_cast<size_t>(hash));
}

// Copies `part` to the end of `space`, and returns the space before it.
MutableByteView PutLast(ByteView part, MutableByteView space) {
  std::ranges::copy(part, space.last(part.size()).begin());
  return space.first(space.size() - part.size());
}

// Needs: `mask` is shorter than 256 digests.
void Mgf1(Hasher& hasher, ByteView seed, MutableByteView mask) {
  for (std::array<uint8_t, 4> counter{}; !mask.empty(); ++counter.back()) {
    const ByteView block = hasher.Update(seed).Update(counter).Finish();
    const size_t taken = std::min(block.size(), mask.size());
    std::copy_n(block.begin(), taken, mask.begin());
    mask = mask.subspan(taken);
  }
}

}  // namespace

bool PaddingFits(Algorithm algorithm, size_t modulus_bits) {
  const AlgorithmInfo& info = Describe(algorithm);
  const size_t digest = Describe(info.hash).bytes;
  if (info.padding == Padding::kPss) return CeilDiv(modulus_bits - 1, 8) >= 2 * digest + 2;
  return CeilDiv(modulus_bits, 8) >= DigestInfoPrefix(info.hash).size() + digest + 11;
}

void EncodePkcs1(Hash hash, ByteView digest, MutableByteView encoded) {
  const ByteView prefix = AsBytes(DigestInfoPrefix(hash));
  RNSIGN_CHECK(digest.size() == Describe(hash).bytes);
  RNSIGN_CHECK(encoded.size() >= prefix.size() + digest.size() + 11);

  const MutableByteView filler = PutLast(prefix, PutLast(digest, encoded));
  std::ranges::fill(filler, 0xff);
  filler[0] = 0x00;
  filler[1] = 0x01;
  filler.back() = 0x00;
}

void EncodePss(Hash hash, ByteView digest, ByteView salt, size_t modulus_bits,
               MutableByteView encoded) {
  // The encoding has one bit fewer than the modulus, which can make it a byte shorter.
  const size_t bits = modulus_bits - 1;
  const MutableByteView message = encoded.last(CeilDiv(bits, 8));
  RNSIGN_CHECK(digest.size() == Describe(hash).bytes);
  RNSIGN_CHECK(message.size() >= digest.size() + salt.size() + 2);
  encoded.front() = 0;

  Hasher hasher(hash);
  constexpr std::array<uint8_t, 8> kZeros{};
  const ByteView seed = hasher.Update(kZeros).Update(digest).Update(salt).Finish();
  message.back() = 0xbc;
  const MutableByteView block = PutLast(seed, message.first(message.size() - 1));

  // The data block is zeros, a one and the salt, under the mask.
  Mgf1(hasher, message.subspan(block.size(), seed.size()), block);
  const MutableByteView tail = block.last(salt.size() + 1);
  tail[0] ^= 0x01;
  for (size_t i = 0; i < salt.size(); ++i) tail[i + 1] ^= salt[i];
  block.front() &= 0xff >> (8 * message.size() - bits);
}

}  // namespace rnsign
