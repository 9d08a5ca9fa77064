// Makes an instruction out of a function on one lane's values.
#pragma once

#include <tuple>
#include <utility>

#include "tests/ptxrun/interpreter/statement.h"
#include "tests/ptxrun/interpreter/warp.h"

namespace ptxrun {

template <class T>
inline constexpr int kBits = std::is_same_v<T, bool> ? 1 : 8 * sizeof(T);

namespace internal {

template <class Function, class Result, class... Arguments>
Handler Lanewise(Statement& statement, Result (Function::*)(Arguments...) const) {
  statement.Out(kBits<Result>);
  (statement.In(kBits<Arguments>), ...);
  if (statement.instruction().operands.size() != 1 + sizeof...(Arguments)) {
    statement.Refuse("a vector operand");
  }
  return [](Warp& warp, const Instruction& instruction, Mask mask) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      const Slot* slots = instruction.operands.data();
      Lanes<Result> results;
      for (uint32_t lane = 0; lane < kLanes; ++lane) {
        results[lane] =
            Function{}(static_cast<Arguments>(warp.GetLane<Arguments>(slots[1 + kIndex], lane))...);
      }
      warp.Set<Result>(slots[0], results, mask);
    }(std::index_sequence_for<Arguments...>{});
  };
}

}  // namespace internal

// The lambda's signature gives the widths of the operands; bool stands for a predicate. It is also
// called for inactive lanes, so it must accept any values.
template <class Function>
Handler Lanewise(Statement& statement, Function) {
  return internal::Lanewise<Function>(statement, &Function::operator());
}

// Takes the instruction's type, and calls `decode.operator()<T>()` with it.
template <class Decode>
Handler ByType(Statement& statement, const Decode& decode) {
  const auto [bits, is_signed] = statement.TakeType();
  const auto pick = [&]<class T>(T) {
    return is_signed ? decode.template operator()<std::make_signed_t<T>>()
                     : decode.template operator()<T>();
  };
  if (bits == 16) return pick(uint16_t{});
  if (bits == 32) return pick(uint32_t{});
  if (bits == 64) return pick(uint64_t{});
  statement.Refuse("its type");
}

}  // namespace ptxrun
