// One instruction, as the function that decodes it sees it. That function takes the modifiers that
// it understands and then the operands, in order. Anything left over is refused.
#pragma once

#include <initializer_list>

#include "tests/ptxrun/interpreter/symbols.h"

namespace ptxrun {

class Statement {
 public:
  // Reads from the opcode to the semicolon.
  Statement(Lexer& lexer, Symbols& symbols, Kernel& kernel, Instruction& instruction);

  std::string_view mnemonic() const { return mnemonic_; }
  Kernel& kernel() { return kernel_; }
  Instruction& instruction() { return instruction_; }

  bool Take(std::string_view modifier);
  void Require(std::initializer_list<std::string_view> modifiers);
  // Returns the one that is present, or "".
  std::string_view TakeOneOf(std::initializer_list<std::string_view> modifiers);
  // Returns the first type that is left.
  Type TakeType();

  // The number of elements in the next operand, or in one `later`. It is 0 if there is none.
  size_t Elements(size_t later = 0) const;
  // Each takes every element of the next operand. Where `wider` registers are allowed, as for ld,
  // st and cvt, the result tells if they have 64 bits.
  bool Out(int bits, bool wider = false);
  bool In(int bits, bool wider = false);
  // Takes the predicate of `d|p`, or makes an output that nothing reads.
  void OptionalPredicateOut();
  // Takes `[base+offset]`, and tells if the base has 64 bits. The offset goes to `immediate`.
  bool Address();
  uint64_t Number();
  std::string_view Label();

  void Finish() const;
  [[noreturn]] void Refuse(const std::string& why) const;

 private:
  struct Element {
    std::string_view name;  // Empty for a number.
    uint64_t number = 0;
  };
  struct Operand {
    std::vector<Element> elements;
    bool is_address = false, after_bar = false;
  };

  static Element ParseElement(Lexer& lexer);
  Operand ParseOperand(Lexer& lexer);
  const Operand& NextOperand();
  bool Append(int bits, bool wider, bool is_output);

  Symbols& symbols_;
  Kernel& kernel_;
  Instruction& instruction_;
  std::string_view mnemonic_;
  std::vector<std::string_view> modifiers_;
  std::vector<Operand> operands_;
  size_t next_ = 0;
};

// How to decode each mnemonic. Each instructions_*.cc adds its own.
using Decoders = std::map<std::string_view, Handler (*)(Statement&)>;

void AddIntegerInstructions(Decoders& decoders);
void AddMemoryInstructions(Decoders& decoders);
void AddTensorInstructions(Decoders& decoders);
void AddWarpInstructions(Decoders& decoders);

}  // namespace ptxrun
