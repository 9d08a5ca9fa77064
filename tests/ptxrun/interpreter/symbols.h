// Gives each name in a kernel a slot, and each of its variables an address.
#pragma once

#include <optional>
#include <tuple>
#include <unordered_map>

#include "tests/ptxrun/interpreter/kernel.h"

namespace ptxrun {

struct Register {
  Slot slot = kNoSlot;
  int bits = 0;
};

class Symbols {
 public:
  Symbols(Kernel& kernel, const Addresses& addresses);

  void OpenScope() { scopes_.emplace_back(); }
  void CloseScope() { scopes_.pop_back(); }
  // A `numbered` name stands for itself followed by any number, as in `%r<9>`.
  void DeclareRegister(std::string_view name, int bits, bool numbered);
  void DeclareVariable(const Variable& variable);

  std::optional<Register> FindRegister(std::string_view name);
  // A slot that holds the variable's address in its own state space.
  std::optional<Slot> FindVariable(std::string_view name, int bits);
  Slot Constant(uint64_t value, int bits);
  Slot NewSlot(int bits);

  // Places dynamic shared memory, after all the static variables.
  void Finish();

 private:
  struct Scope {
    std::unordered_map<std::string_view, Register> registers;
    std::unordered_map<std::string_view, int> numbered;
  };

  std::optional<Register> FindSpecial(std::string_view name);

  Kernel& kernel_;
  Addresses addresses_;
  std::vector<Scope> scopes_;
  std::map<std::pair<uint64_t, bool>, Slot> constants_;
  // Sibling scopes share slots, as there is one scope for each piece of inline assembly.
  std::map<std::tuple<size_t, std::string_view, int>, Slot> scoped_slots_;
  std::vector<size_t> dynamic_shared_uses_;  // In `Kernel::constants`.
  size_t dynamic_shared_alignment_ = 1;
};

}  // namespace ptxrun
