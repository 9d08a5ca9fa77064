// The host twins of cuda/tensor_ops.h, written from the fragment and descriptor layouts of the PTX
// ISA.
#include <array>
#include <cstring>

#include "core/status.h"
#include "cuda/tensor_ops.h"
#include "tests/support/fibers.h"

namespace rnsign::cuda {
namespace {

using testing::FromEveryLane;

// 32 bytes along the inner dimension, widened so that the compiler vectorises `Dot`.
using Vector = std::array<int16_t, 32>;

// A quad's lanes each hold four bytes of the lower half, and four of the upper.
template <class Posted>
Vector Assemble(const Posted* lanes, uint32_t quad, uint32_t low_word, uint32_t high_word) {
  Vector vector;
  for (uint32_t k = 0; k < 32; ++k) {
    const uint32_t word = lanes[4 * quad + k % 16 / 4].words[k < 16 ? low_word : high_word];
    vector[k] = static_cast<int16_t>(word >> (k % 4 * 8) & 0xff);
  }
  return vector;
}

uint32_t Dot(const Vector& a, const Vector& b) {
  int32_t sum = 0;
#pragma GCC unroll 1
  for (size_t k = 0; k < a.size(); ++k) sum += a[k] * b[k];
  return sum;
}

const uint8_t* SharedBytes(size_t address, size_t count) {
  RNSIGN_CHECK(address % 16 == 0 && address + count <= testing::SharedMemorySize());
  return reinterpret_cast<const uint8_t*>(simt::SharedMemory()) + address;
}

}  // namespace

Fragment LoadTiles(uint32_t shared_address) {
  const uint32_t* addresses = FromEveryLane(shared_address);
  const uint32_t lane = simt::Lane();
  Fragment b{};
  for (uint32_t tile = 0; tile < 4; ++tile) {
    std::memcpy(&b.words[tile], SharedBytes(addresses[8 * tile + lane / 4], 16) + lane % 4 * 4, 4);
  }
  return b;
}

void Mma(uint32_t* d, const Fragment& a, uint32_t b_low, uint32_t b_high) {
  struct Posted {
    uint32_t words[6];
  };
  const Posted* lanes =
      FromEveryLane(Posted{{a.words[0], a.words[1], a.words[2], a.words[3], b_low, b_high}});
  const uint32_t lane = simt::Lane();
  const Vector rows[2] = {Assemble(lanes, lane / 4, 0, 2), Assemble(lanes, lane / 4, 1, 3)};
  for (uint32_t i = 0; i < 2; ++i) {
    const Vector column = Assemble(lanes, lane % 4 * 2 + i, 4, 5);
    d[i] += Dot(rows[0], column);
    d[i + 2] += Dot(rows[1], column);
  }
}

// The four warps of a group share nothing but the matrix, so each can run alone.
void Wgmma(uint32_t* d, uint32_t sums, const Fragment& a, uint64_t descriptor, bool accumulate) {
  RNSIGN_CHECK(descriptor >> 46 == 0);  // No swizzle, and no base offset.
  const auto field = [&](int bit) { return (descriptor >> bit & 0x3fff) * 16; };
  const size_t start = field(0);
  const size_t between_halves = field(16);
  const size_t between_groups = field(32);

  const Fragment* lanes = FromEveryLane(a);
  const size_t lane = simt::Lane();
  const Vector rows[2] = {Assemble(lanes, lane / 4, 0, 2), Assemble(lanes, lane / 4, 1, 3)};
  if (!accumulate) std::memset(d, 0, sums * sizeof *d);
  const uint8_t* matrix =
      SharedBytes(start, (sums / 4 - 1) * between_groups + between_halves + kTileBytes);
  for (size_t group = 0; group < sums / 4; ++group) {
    for (size_t i = 0; i < 2; ++i) {
      const uint8_t* bytes = matrix + group * between_groups + (lane % 4 * 2 + i) * 16;
      Vector column;
      std::copy_n(bytes, 16, column.begin());
      std::copy_n(bytes + between_halves, 16, column.begin() + 16);
      d[4 * group + i] += Dot(rows[0], column);
      d[4 * group + i + 2] += Dot(rows[1], column);
    }
  }
}

}  // namespace rnsign::cuda
