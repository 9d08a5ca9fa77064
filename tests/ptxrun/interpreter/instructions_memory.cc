// Loads, stores, atomics, fences, and conversion of addresses.
#include "tests/ptxrun/interpreter/access.h"
#include "tests/ptxrun/interpreter/lanewise.h"

namespace ptxrun {
namespace {

// What `Instruction::variant` holds for the instructions of this file.
enum Variant : uint8_t { kWideAddress, kWideData, kSignedData, kOperation };

Space TakeSpace(Statement& s) {
  if (s.Take("global") || s.Take("const")) return Space::kGlobal;
  if (s.Take("shared") || s.Take("shared::cta")) return Space::kShared;
  if (s.Take("local")) return Space::kLocal;
  return s.Take("param") ? Space::kParam : Space::kGeneric;
}

// Every access takes effect at once, so orderings, scopes and cache hints change nothing.
void TakeHints(Statement& s) {
  s.TakeOneOf({"volatile", "weak", "relaxed", "acquire", "release", "acq_rel", "sc"});
  s.TakeOneOf({"cta", "gpu", "gl", "sys"});
  s.TakeOneOf({"ca", "cg", "cs", "cv", "lu", "wb", "wt"});
  s.Take("nc");
}

template <class Decode>
Handler BySpace(Space space, const Decode& decode) {
  using enum Space;
  if (space == kGlobal) return decode.template operator()<kGlobal>();
  if (space == kShared) return decode.template operator()<kShared>();
  if (space == kLocal) return decode.template operator()<kLocal>();
  if (space == kParam) return decode.template operator()<kParam>();
  return decode.template operator()<kGeneric>();
}

template <class T, class Register, int kCount>
void Distribute(Warp& warp, const Instruction& instruction, Mask mask,
                const T (&elements)[kLanes][kCount]) {
  const Register sign = Register{instruction.variant[kSignedData]}
                        << (kBits<T> - 1) % kBits<Register>;
  for (int i = 0; i < kCount; ++i) {
    Lanes<Register> values;
    for (uint32_t lane = 0; lane < kLanes; ++lane) values[lane] = (elements[lane][i] ^ sign) - sign;
    warp.Set<Register>(instruction.operands[i], values, mask);
  }
}

template <Space kSpace, class T, int kCount>
void RunLoad(Warp& warp, const Instruction& instruction, Mask mask) {
  constexpr uint32_t kSize = sizeof(T) * kCount;
  const auto addresses = LaneAddresses(warp, instruction, instruction.variant[kWideAddress]);
  T elements[kLanes][kCount] = {};
  ForEachLane(mask, [&](uint32_t lane) {
    std::memcpy(elements[lane], Access<kSpace, Action::kRead, kSize>(warp, lane, addresses[lane]),
                kSize);
  });
  if (instruction.variant[kWideData]) {
    Distribute<T, uint64_t>(warp, instruction, mask, elements);
  } else {
    Distribute<T, uint32_t>(warp, instruction, mask, elements);
  }
}

template <Space kSpace, class T, int kCount>
void RunStore(Warp& warp, const Instruction& instruction, Mask mask) {
  constexpr uint32_t kSize = sizeof(T) * kCount;
  const auto addresses = LaneAddresses(warp, instruction, instruction.variant[kWideAddress]);
  ForEachLane(mask, [&](uint32_t lane) {
    T elements[kCount];
    for (int i = 0; i < kCount; ++i) {
      const Slot slot = instruction.operands[1 + i];
      elements[i] = instruction.variant[kWideData] ? warp.GetLane<uint64_t>(slot, lane)
                                                   : warp.GetLane<uint32_t>(slot, lane);
    }
    std::memcpy(Access<kSpace, Action::kWrite, kSize>(warp, lane, addresses[lane]), elements,
                kSize);
  });
}

Handler LoadOrStore(Statement& s) {
  const bool load = s.mnemonic() == "ld";
  const Space space = TakeSpace(s);
  TakeHints(s);
  const size_t count = s.Take("v4") ? 4 : s.Take("v2") ? 2 : 1;
  const auto [bits, is_signed] = s.TakeType();
  if (bits < 8 || bits * count > 128 || s.Elements(load ? 0 : 1) != count) s.Refuse("its size");
  auto& variant = s.instruction().variant;
  variant[kSignedData] = is_signed;
  if (load) variant[kWideData] = s.Out(bits, /*wider=*/true);
  variant[kWideAddress] = s.Address();
  if (!load) variant[kWideData] = s.In(bits, /*wider=*/true);
  if (!load && bits * count < 32 && (space == Space::kShared || space == Space::kGeneric)) {
    s.kernel().has_narrow_shared_stores = true;
  }
  return BySpace(space, [&]<Space kSpace> {
    const auto with = [&]<class T>(T) -> Handler {
      if constexpr (sizeof(T) < 8) {
        if (count == 4) return load ? RunLoad<kSpace, T, 4> : RunStore<kSpace, T, 4>;
      }
      if (count == 2) return load ? RunLoad<kSpace, T, 2> : RunStore<kSpace, T, 2>;
      return load ? RunLoad<kSpace, T, 1> : RunStore<kSpace, T, 1>;
    };
    if (bits == 8) return with(uint8_t{});
    if (bits == 16) return with(uint16_t{});
    return bits == 32 ? with(uint32_t{}) : with(uint64_t{});
  });
}

enum Atomic : uint8_t { kAdd, kAnd, kOr, kXor, kMin, kMax, kExchange, kCompareAndSwap };
constexpr std::array kAtomicNames = {"add", "and", "or", "xor", "min", "max", "exch", "cas"};

template <Space kSpace, class T>
void RunAtomic(Warp& warp, const Instruction& instruction, Mask mask) {
  const auto addresses = LaneAddresses(warp, instruction, instruction.variant[kWideAddress]);
  const T sign = T{instruction.variant[kSignedData]} << (kBits<T> - 1);
  Lanes<T> old = {};
  ForEachLane(mask, [&](uint32_t lane) {
    std::byte* target = Access<kSpace, Action::kAtomic, sizeof(T)>(warp, lane, addresses[lane]);
    std::memcpy(&old[lane], target, sizeof(T));
    const T a = old[lane];
    const T b = warp.GetLane<T>(instruction.operands[instruction.outputs + 1], lane);
    const T c = warp.GetLane<T>(instruction.operands.back(), lane);
    const bool less = (a ^ sign) < (b ^ sign);
    const T results[] = {a + b, a & b, a | b, a ^ b, less ? a : b, less ? b : a, b, a == b ? c : a};
    std::memcpy(target, &results[instruction.variant[kOperation]], sizeof(T));
  });
  if (instruction.outputs != 0) warp.Set<T>(instruction.operands[0], old, mask);
}

Handler AtomicOrReduction(Statement& s) {
  const Space space = TakeSpace(s);
  TakeHints(s);
  const auto [bits, is_signed] = s.TakeType();
  const auto name = std::ranges::find_if(kAtomicNames, [&](auto text) { return s.Take(text); });
  if (name == kAtomicNames.end() || bits < 32) s.Refuse("its operation");
  auto& variant = s.instruction().variant;
  variant[kOperation] = name - kAtomicNames.begin();
  variant[kSignedData] = is_signed;
  if (s.mnemonic() == "atom") s.Out(bits);
  variant[kWideAddress] = s.Address();
  s.In(bits);
  if (variant[kOperation] == kCompareAndSwap) s.In(bits);
  return BySpace(space, [&]<Space kSpace>() -> Handler {
    return bits == 32 ? RunAtomic<kSpace, uint32_t> : RunAtomic<kSpace, uint64_t>;
  });
}

// Converting an address of another space leaves one that faults when it is used.
template <Window kWindow>
Handler Rebase(Statement& s, bool to_space) {
  constexpr uint64_t kBase = uint64_t{kWindow} << kWindowShift;
  if (to_space) return Lanewise(s, [](uint64_t address) { return address - kBase; });
  return Lanewise(s, [](uint64_t address) { return address + kBase; });
}

Handler ConvertAddress(Statement& s) {
  s.Require({"u64"});
  const bool to_space = s.Take("to");
  const Space space = TakeSpace(s);
  if (space == Space::kShared) return Rebase<kSharedWindow>(s, to_space);
  if (space == Space::kLocal) return Rebase<kLocalWindow>(s, to_space);
  if (space != Space::kGlobal) s.Refuse("its state space");
  return Lanewise(s, [](uint64_t address) { return address; });
}

Handler Fence(Statement& s) {
  if (s.Take("proxy")) {
    s.Require({"async"});
    s.Take("shared::cta");
    return [](Warp& warp, const Instruction&, Mask) { warp.block.shared().FenceProxy(warp.index); };
  }
  TakeHints(s);
  return [](Warp&, const Instruction&, Mask) {};
}

}  // namespace

void AddMemoryInstructions(Decoders& decoders) {
  decoders.insert({
      {"atom", AtomicOrReduction},
      {"cvta", ConvertAddress},
      {"fence", Fence},
      {"ld", LoadOrStore},
      {"membar", Fence},
      {"red", AtomicOrReduction},
      {"st", LoadOrStore},
  });
}

}  // namespace ptxrun
