// Views of bytes, and rounding of sizes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace rnsign {

using ByteView = std::span<const uint8_t>;
using MutableByteView = std::span<uint8_t>;

inline ByteView AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view AsText(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

constexpr size_t CeilDiv(size_t value, size_t unit) { return (value + unit - 1) / unit; }
constexpr size_t RoundUp(size_t value, size_t unit) { return CeilDiv(value, unit) * unit; }

}  // namespace rnsign
