// Integer arithmetic, logic, comparison, and moves between registers.
#include <algorithm>
#include <functional>

#include "tests/ptxrun/interpreter/lanewise.h"
#include "tests/ptxrun/interpreter/report.h"

namespace ptxrun {
namespace {

// A type of twice the width and the same sign.
template <class T>
using SignedDouble = std::conditional_t<sizeof(T) == 2, int32_t,
                                        std::conditional_t<sizeof(T) == 4, int64_t, __int128>>;
template <class T>
using Double =
    std::conditional_t<std::is_signed_v<T>, SignedDouble<T>, std::make_unsigned_t<SignedDouble<T>>>;

// Arithmetic on these wraps.
template <class T>
Word<T> Raw(T value) {
  return static_cast<Word<T>>(value);
}

template <class T>
T High(T a, T b) {
  return static_cast<T>(Double<T>{a} * b >> kBits<T>);
}

enum class Sum : uint8_t { kAdd, kSubtract, kMadLow, kMadHigh };

// add, sub and mad where they read or write the carry flag.
template <class T, Sum kSum, bool kCarryIn, bool kCarryOut>
void RunChain(Warp& warp, const Instruction& instruction, Mask mask) {
  using U = Word<T>;
  // The ISA has a single flag, but GPUs keep a borrow inverted, so mixing the two is unsafe.
  constexpr auto kFlag = kSum == Sum::kSubtract ? Warp::Flag::kBorrow : Warp::Flag::kCarry;
  if (kCarryIn && warp.carry_holds != kFlag) {
    Fail(Fault::kUndefined, "the carry flag was not set by an instruction of this kind");
  }
  const Slot* slots = instruction.operands.data();
  Lanes<T> results;
  Lanes<bool> carries;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    U a = warp.GetLane<T>(slots[1], lane);
    U b = warp.GetLane<T>(slots[2], lane);
    if constexpr (kSum == Sum::kMadLow || kSum == Sum::kMadHigh) {
      a = kSum == Sum::kMadLow ? a * b : Raw(High<T>(a, b));
      b = warp.GetLane<T>(slots[3], lane);
    }
    const U in = kCarryIn ? warp.carry[lane] : 0;
    if constexpr (kSum == Sum::kSubtract) {
      results[lane] = a - b - in;
      carries[lane] = (a < b) | (a - b < in);
    } else {
      results[lane] = a + b + in;
      carries[lane] = (a + b < a) | (results[lane] < in);
    }
  }
  warp.Set<T>(slots[0], results, mask);
  if (!kCarryOut) return;
  warp.carry_holds = kFlag;
  if (mask == kAllLanes) {
    warp.carry = carries;
  } else {
    ForEachLane(mask, [&](uint32_t lane) { warp.carry[lane] = carries[lane]; });
  }
}

// Returns null if the instruction leaves the flag alone.
template <class T, Sum kSum>
Handler Chain(Statement& s) {
  const bool in = s.mnemonic().ends_with('c');
  const bool out = s.Take("cc");
  if (!in && !out) return nullptr;
  if constexpr (sizeof(T) < 4) {
    s.Refuse("its type");
  } else {
    s.Out(kBits<T>);
    for (int i = 0; i < (kSum >= Sum::kMadLow ? 3 : 2); ++i) s.In(kBits<T>);
    if (!in) return RunChain<T, kSum, false, true>;
    return out ? RunChain<T, kSum, true, true> : RunChain<T, kSum, true, false>;
  }
}

Handler Add(Statement& s) {
  return ByType(s, [&]<class T> {
    if (const Handler chain = Chain<T, Sum::kAdd>(s)) return chain;
    return Lanewise(s, [](T a, T b) -> T { return Raw(a) + Raw(b); });
  });
}

Handler Subtract(Statement& s) {
  return ByType(s, [&]<class T> {
    if (const Handler chain = Chain<T, Sum::kSubtract>(s)) return chain;
    return Lanewise(s, [](T a, T b) -> T { return Raw(a) - Raw(b); });
  });
}

Handler Multiply(Statement& s) {
  return ByType(s, [&]<class T> {
    if (s.Take("hi")) return Lanewise(s, [](T a, T b) { return High(a, b); });
    if constexpr (sizeof(T) < 8) {
      if (s.Take("wide")) return Lanewise(s, [](T a, T b) { return Double<T>{a} * b; });
    }
    s.Require({"lo"});
    return Lanewise(s, [](T a, T b) -> T { return Raw(a) * Raw(b); });
  });
}

Handler MultiplyAdd(Statement& s) {
  return ByType(s, [&]<class T> {
    if (s.Take("hi")) {
      if (const Handler chain = Chain<T, Sum::kMadHigh>(s)) return chain;
      return Lanewise(s, [](T a, T b, T c) -> T { return Raw(High(a, b)) + Raw(c); });
    }
    if constexpr (sizeof(T) < 8) {
      using D = Double<T>;
      if (s.Take("wide"))
        return Lanewise(s, [](T a, T b, D c) -> D { return Raw(D{a} * b) + Raw(c); });
    }
    s.Require({"lo"});
    if (const Handler chain = Chain<T, Sum::kMadLow>(s)) return chain;
    return Lanewise(s, [](T a, T b, T c) -> T { return Raw(a) * Raw(b) + Raw(c); });
  });
}

// The ISA leaves division by zero unspecified.
Handler Divide(Statement& s) {
  return ByType(s, [&]<class T> {
    if (s.mnemonic() == "div")
      return Lanewise(s, [](T a, T b) -> T { return b ? Double<T>{a} / b : -1; });
    return Lanewise(s, [](T a, T b) -> T { return b ? Double<T>{a} % b : -1; });
  });
}

Handler Extreme(Statement& s) {
  return ByType(s, [&]<class T> {
    if (s.mnemonic() == "min") return Lanewise(s, [](T a, T b) -> T { return a < b ? a : b; });
    return Lanewise(s, [](T a, T b) -> T { return a < b ? b : a; });
  });
}

Handler Negate(Statement& s) {
  return ByType(s, [&]<class T> { return Lanewise(s, [](T a) -> T { return -Raw(a); }); });
}

template <class Operation>
Handler Logic(Statement& s) {
  const auto decode = [&]<class T> {
    return Lanewise(s, [](T a, T b) -> T { return Operation{}(a, b); });
  };
  return s.Take("pred") ? decode.template operator()<bool>() : ByType(s, decode);
}

// Bit 4a + 2b + c of the table is the result for the bits a, b and c.
Handler LogicByTable(Statement& s) {
  s.Require({"b32"});
  return Lanewise(s, [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    uint32_t result = 0;
    for (int i = 0; i < 8; ++i)
      result |= -(table >> i & 1) & (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
    return result;
  });
}

Handler Not(Statement& s) {
  if (s.Take("pred")) return Lanewise(s, [](bool a) { return !a; });
  return ByType(s, [&]<class T> { return Lanewise(s, [](T a) -> T { return ~a; }); });
}

// Amounts beyond the width are clamped.
Handler Shift(Statement& s) {
  return ByType(s, [&]<class T> {
    constexpr uint32_t kWidth = kBits<T>;
    if (s.mnemonic() == "shl") {
      return Lanewise(s, [](T a, uint32_t n) -> T { return n < kWidth ? Raw(a) << n : 0; });
    }
    return Lanewise(
        s, [](T a, uint32_t n) -> T { return n < kWidth ? a >> n : a >> (kWidth - 1) >> 1; });
  });
}

template <bool kLeft, bool kWrap>
Handler FunnelShiftAs(Statement& s) {
  return Lanewise(s, [](uint32_t low, uint32_t high, uint32_t amount) -> uint32_t {
    const uint32_t n = kWrap ? amount % 32 : std::min(amount, 32U);
    const uint64_t both = uint64_t{high} << 32 | low;
    return kLeft ? both << n >> 32 : both >> n;
  });
}

Handler FunnelShift(Statement& s) {
  s.Require({"b32"});
  const bool left = s.TakeOneOf({"l", "r"}) == "l";
  const bool wrap = s.TakeOneOf({"wrap", "clamp"}) == "wrap";
  if (left) return wrap ? FunnelShiftAs<true, true>(s) : FunnelShiftAs<true, false>(s);
  return wrap ? FunnelShiftAs<false, true>(s) : FunnelShiftAs<false, false>(s);
}

template <class U>
U LowBits(uint32_t count) {
  return count < kBits<U> ? (U{1} << count) - 1 : ~U{0};
}

Handler InsertField(Statement& s) {
  return ByType(s, [&]<class T> {
    return Lanewise(s, [](T field, T base, uint32_t position, uint32_t length) -> T {
      const uint32_t shift = position % 256 % kBits<T>;
      const Word<T> mask = position % 256 < kBits<T> ? LowBits<Word<T>>(length % 256) << shift : 0;
      return (base & ~mask) | (Raw(field) << shift & mask);
    });
  });
}

Handler ExtractField(Statement& s) {
  return ByType(s, [&]<class T> {
    if (std::is_signed_v<T>) s.Refuse("its type");
    return Lanewise(s, [](T a, uint32_t position, uint32_t length) -> T {
      return position % 256 < kBits<T> ? a >> position % 256 & LowBits<Word<T>>(length % 256) : 0;
    });
  });
}

Handler CountBits(Statement& s) {
  return ByType(s, [&]<class T> {
    if (s.mnemonic() == "popc") return Lanewise(s, [](T a) { return std::popcount(Raw(a)); });
    return Lanewise(s, [](T a) { return std::countl_zero(Raw(a)); });
  });
}

Handler Permute(Statement& s) {
  s.Require({"b32"});
  return Lanewise(s, [](uint32_t a, uint32_t b, uint32_t selectors) {
    uint32_t result = 0;
    for (int i = 0; i < 4; ++i) {
      const uint32_t selector = selectors >> 4 * i;
      const uint32_t byte = (selector & 4 ? b : a) >> 8 * (selector & 3) & 0xff;
      result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
  });
}

Handler Compare(Statement& s) {
  return ByType(s, [&]<class T> {
    if (s.Take("eq")) return Lanewise(s, [](T a, T b) { return a == b; });
    if (s.Take("ne")) return Lanewise(s, [](T a, T b) { return a != b; });
    if (s.Take("lt")) return Lanewise(s, [](T a, T b) { return a < b; });
    if (s.Take("le")) return Lanewise(s, [](T a, T b) { return a <= b; });
    if (s.Take("gt")) return Lanewise(s, [](T a, T b) { return a > b; });
    s.Require({"ge"});
    return Lanewise(s, [](T a, T b) { return a >= b; });
  });
}

Handler Select(Statement& s) {
  return ByType(s,
                [&]<class T> { return Lanewise(s, [](T a, T b, bool p) { return p ? a : b; }); });
}

template <class Whole>
void RunPack(Warp& warp, const Instruction& instruction, Mask mask) {
  constexpr int kHalf = kBits<Whole> / 2;
  Lanes<Whole> wholes;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    const Whole low = warp.GetLane<uint32_t>(instruction.operands[1], lane);
    const Whole high = warp.GetLane<uint32_t>(instruction.operands[2], lane);
    wholes[lane] = high << kHalf | (low & LowBits<Whole>(kHalf));
  }
  warp.Set<Whole>(instruction.operands[0], wholes, mask);
}

template <class Whole>
void RunUnpack(Warp& warp, const Instruction& instruction, Mask mask) {
  Lanes<uint32_t> low, high;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    const Whole whole = warp.GetLane<Whole>(instruction.operands[2], lane);
    low[lane] = whole;
    high[lane] = whole >> kBits<Whole> / 2;
  }
  warp.Set<uint32_t>(instruction.operands[0], low, mask);
  warp.Set<uint32_t>(instruction.operands[1], high, mask);
}

Handler Move(Statement& s) {
  if (s.Take("pred")) return Lanewise(s, [](bool a) { return a; });
  return ByType(s, [&]<class T>() -> Handler {
    const bool unpack = s.Elements(0) == 2;
    const bool pack = s.Elements(1) == 2;
    if (pack == unpack || sizeof(T) < 4) return Lanewise(s, [](T a) { return a; });
    s.Out(kBits<T> >> unpack);
    s.In(kBits<T> >> pack);
    return pack ? RunPack<Word<T>> : RunUnpack<Word<T>>;
  });
}

// The registers may be wider than the types.
template <class To, class From>
void RunConvert(Warp& warp, const Instruction& instruction, Mask mask) {
  const auto [to_bits, to_signed, from_bits, from_signed] = instruction.variant;
  const auto extend = [](uint64_t value, int bits, bool is_signed) {
    const uint64_t sign = uint64_t{is_signed} << (bits - 1);
    return ((value & LowBits<uint64_t>(bits)) ^ sign) - sign;
  };
  Lanes<To> results;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    const From value = warp.GetLane<From>(instruction.operands[1], lane);
    results[lane] = extend(extend(value, from_bits, from_signed), to_bits, to_signed);
  }
  warp.Set<To>(instruction.operands[0], results, mask);
}

Handler Convert(Statement& s) {
  const Type to = s.TakeType();
  const Type from = s.TakeType();
  s.instruction().variant = {static_cast<uint8_t>(to.bits), to.is_signed,
                             static_cast<uint8_t>(from.bits), from.is_signed};
  const bool to_wide = s.Out(to.bits, /*wider=*/true);
  const bool from_wide = s.In(from.bits, /*wider=*/true);
  if (to_wide) return from_wide ? RunConvert<uint64_t, uint64_t> : RunConvert<uint64_t, uint32_t>;
  return from_wide ? RunConvert<uint32_t, uint64_t> : RunConvert<uint32_t, uint32_t>;
}

}  // namespace

void AddIntegerInstructions(Decoders& decoders) {
  decoders.insert({
      {"add", Add},
      {"addc", Add},
      {"and", Logic<std::bit_and<>>},
      {"bfe", ExtractField},
      {"bfi", InsertField},
      {"clz", CountBits},
      {"cvt", Convert},
      {"div", Divide},
      {"lop3", LogicByTable},
      {"mad", MultiplyAdd},
      {"madc", MultiplyAdd},
      {"max", Extreme},
      {"min", Extreme},
      {"mov", Move},
      {"mul", Multiply},
      {"neg", Negate},
      {"not", Not},
      {"or", Logic<std::bit_or<>>},
      {"popc", CountBits},
      {"prmt", Permute},
      {"rem", Divide},
      {"selp", Select},
      {"setp", Compare},
      {"shf", FunnelShift},
      {"shl", Shift},
      {"shr", Shift},
      {"sub", Subtract},
      {"subc", Subtract},
      {"xor", Logic<std::bit_xor<>>},
  });
}

}  // namespace ptxrun
