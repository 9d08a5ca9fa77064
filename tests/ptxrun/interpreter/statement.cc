#include "tests/ptxrun/interpreter/statement.h"

#include <algorithm>
#include <ranges>

#include "tests/ptxrun/interpreter/report.h"

namespace ptxrun {

Statement::Statement(Lexer& lexer, Symbols& symbols, Kernel& kernel, Instruction& instruction)
    : symbols_(symbols), kernel_(kernel), instruction_(instruction) {
  for (const auto part : std::views::split(instruction.opcode, '.')) {
    modifiers_.emplace_back(part.begin(), part.end());
  }
  mnemonic_ = modifiers_.front();
  modifiers_.erase(modifiers_.begin());
  while (!lexer.Accept(";")) {
    const bool after_bar = !operands_.empty() && lexer.Accept("|");
    if (!operands_.empty() && !after_bar && !lexer.Accept(",")) Refuse("odd operands");
    operands_.push_back(ParseOperand(lexer));
    operands_.back().after_bar = after_bar;
  }
}

Statement::Element Statement::ParseElement(Lexer& lexer) {
  return lexer.AtNumber() ? Element{.number = lexer.Number()} : Element{.name = lexer.Next()};
}

Statement::Operand Statement::ParseOperand(Lexer& lexer) {
  Operand operand;
  if (lexer.Accept("{")) {
    do operand.elements.push_back(ParseElement(lexer));
    while (lexer.Accept(","));
    lexer.Expect("}");
  } else if (lexer.Accept("[")) {
    operand = {.elements = {ParseElement(lexer)}, .is_address = true};
    if (lexer.Accept("+")) instruction_.immediate = lexer.Number();
    lexer.Expect("]");
  } else {
    operand.elements = {ParseElement(lexer)};
  }
  return operand;
}

bool Statement::Take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

void Statement::Require(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) {
    if (!Take(modifier)) Refuse(Cat("only the form with .", modifier, " is modelled"));
  }
}

std::string_view Statement::TakeOneOf(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) {
    if (Take(modifier)) return modifier;
  }
  return "";
}

Type Statement::TakeType() {
  for (const std::string_view modifier : modifiers_) {
    if (const Type type = Type::Parse(modifier); type.bits != 0 && Take(modifier)) return type;
  }
  Refuse("only integer types are modelled");
}

size_t Statement::Elements(size_t later) const {
  return next_ + later < operands_.size() ? operands_[next_ + later].elements.size() : 0;
}

const Statement::Operand& Statement::NextOperand() {
  if (next_ == operands_.size()) Refuse("too few operands");
  return operands_[next_++];
}

bool Statement::Append(int bits, bool wider, bool is_output) {
  const Operand& operand = NextOperand();
  if (operand.is_address || (operand.after_bar && !is_output)) Refuse("odd operands");
  size_t wide = 0;
  for (const auto& [name, number] : operand.elements) {
    Register found = {.bits = bits};
    if (name == "_" && is_output) {
      found.slot = symbols_.NewSlot(bits);
    } else if (name.empty() && !is_output) {
      found.slot = symbols_.Constant(number, bits);
    } else if (const auto declared = symbols_.FindRegister(name)) {
      found = *declared;
    } else if (const auto address = symbols_.FindVariable(name, bits); address && !is_output) {
      found.slot = *address;
    } else {
      Refuse(Cat("unknown operand '", name, "'"));
    }
    if (wider ? found.bits < bits : found.bits != bits) Refuse(Cat("the width of ", name));
    wide += found.bits == 64;
    instruction_.operands.push_back(found.slot);
    instruction_.outputs += is_output;
  }
  if (wide != 0 && wide != operand.elements.size()) Refuse("mixed widths");
  return wide != 0;
}

bool Statement::Out(int bits, bool wider) { return Append(bits, wider, true); }
bool Statement::In(int bits, bool wider) { return Append(bits, wider, false); }

void Statement::OptionalPredicateOut() {
  if (Elements() == 0 || !operands_[next_].after_bar) {
    operands_.insert(operands_.begin() + static_cast<ptrdiff_t>(next_),
                     Operand{.elements = {{.name = "_"}}});
  }
  Out(1);
}

bool Statement::Address() {
  if (Elements() == 0 || !operands_[next_].is_address) Refuse("no address");
  operands_[next_].is_address = false;
  const bool in_register = symbols_.FindRegister(operands_[next_].elements[0].name).has_value();
  return In(in_register ? 32 : 64, /*wider=*/true);
}

uint64_t Statement::Number() {
  const Element& element = NextOperand().elements[0];
  if (!element.name.empty()) Refuse(Cat(element.name, " is not an immediate"));
  return element.number;
}

std::string_view Statement::Label() { return NextOperand().elements[0].name; }

void Statement::Finish() const {
  if (!modifiers_.empty()) Refuse(Cat("unknown modifier .", modifiers_.front()));
  if (next_ != operands_.size()) Refuse("too many operands");
}

void Statement::Refuse(const std::string& why) const {
  Unsupported(
      Cat("instruction ", instruction_.opcode, ": ", why, "; ", kernel_.Locate(instruction_)));
}

}  // namespace ptxrun
