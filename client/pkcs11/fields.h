// How the messages between module and agent are laid out. A number is 4 bytes, the high one first.
// A string is its length as a number, and then its bytes. A message is what its `Fields` gives, in
// that order. Nothing here allocates, as the module has no C++ library.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace rnsign::pkcs11 {

inline constexpr size_t kNumberBytes = 4;

template <class T>
concept Number = std::is_same_v<T, uint32_t> || (std::is_enum_v<T> && sizeof(T) <= kNumberBytes);

template <class T>
concept Message = requires(T message) { T::Fields(message); };

// Calls `out.append(const char*, size_t)`, as of a `std::string`.
template <class Out>
void Write(Out& out, Number auto field) {
  std::array<char, kNumberBytes> bytes{};
  for (size_t i = 0; i < kNumberBytes; ++i)
    bytes[i] = static_cast<char>(static_cast<uint32_t>(field) >> (8 * (kNumberBytes - 1 - i)));
  out.append(bytes.data(), bytes.size());
}

template <class Out>
void Write(Out& out, std::string_view field) {
  Write(out, static_cast<uint32_t>(field.size()));
  out.append(field.data(), field.size());
}

template <class Out, Message M>
void Write(Out& out, const M& message) {
  std::apply([&](const auto&... fields) { (Write(out, fields), ...); }, M::Fields(message));
}

// Each takes a field off the front of `in`, or gives false if that has none. Strings point into it.
// An enumeration must end with `kLast`.
template <Number N>
[[nodiscard]] bool Read(std::string_view& in, N& field) {
  if (in.size() < kNumberBytes) return false;
  uint32_t number = 0;
  for (size_t i = 0; i < kNumberBytes; ++i) number = number << 8 | static_cast<uint8_t>(in[i]);
  in.remove_prefix(kNumberBytes);
  if constexpr (std::is_enum_v<N>) {
    if (number > static_cast<uint32_t>(N::kLast)) return false;
  }
  field = static_cast<N>(number);
  return true;
}

[[nodiscard]] inline bool Read(std::string_view& in, std::string_view& field) {
  uint32_t size = 0;
  if (!Read(in, size) || size > in.size()) return false;
  field = {in.begin(), in.begin() + size};
  in.remove_prefix(size);
  return true;
}

template <Message M>
[[nodiscard]] bool Read(std::string_view& in, M& message) {
  return std::apply([&](auto&... fields) { return (Read(in, fields) && ...); }, M::Fields(message));
}

}  // namespace rnsign::pkcs11
