#include "tests/ptxrun/interpreter/kernel.h"

#include <cxxabi.h>

#include <cstdlib>

#include "tests/ptxrun/interpreter/report.h"
#include "tests/ptxrun/interpreter/statement.h"

namespace ptxrun {
namespace {

// Demangles, and drops namespaces, casts of template arguments, and parameters.
std::string ShortName(std::string_view mangled) {
  constexpr size_t kLongest = 70;
  char* demangled = abi::__cxa_demangle(std::string(mangled).c_str(), nullptr, nullptr, nullptr);
  const std::string full(demangled ? demangled : mangled);
  std::free(demangled);
  std::string name;
  int depth = 0;
  for (const char c : std::string_view(full).substr(full.starts_with("void ") ? 5 : 0)) {
    depth += c == '(';
    if (depth == 0 && c == ':') name.erase(name.find_last_of("<,") + 1);
    if (depth == 0 && c != ':' && c != ' ') name += c;
    depth -= c == ')';
  }
  return name.size() <= kLongest ? name : name.substr(0, kLongest) + "...";
}

const Decoders& AllDecoders() {
  static const Decoders& all = *[] {
    auto* decoders = new Decoders;
    AddIntegerInstructions(*decoders);
    AddMemoryInstructions(*decoders);
    AddTensorInstructions(*decoders);
    AddWarpInstructions(*decoders);
    return decoders;
  }();
  return all;
}

class BodyReader {
 public:
  BodyReader(Kernel& kernel, const Addresses& addresses)
      : kernel_(kernel),
        lexer_(kernel.module->path, kernel.entry->body, kernel.entry->line),
        symbols_(kernel, addresses) {}

  void Read() {
    while (!lexer_.Peek().empty()) ReadStatement();
    kernel_.code.push_back({.flow = Flow::kExit, .opcode = "ret"});
    for (const auto& [pc, label] : branches_) {
      if (!labels_.contains(label)) Unsupported(Cat("branch to ", label, " in ", kernel_.name));
      kernel_.code[pc].immediate = labels_[label];
    }
    symbols_.Finish();
  }

 private:
  using Position = std::array<uint64_t, 3>;  // File, line and column.

  void ReadStatement() {
    if (lexer_.Accept("{")) {
      symbols_.OpenScope();
    } else if (lexer_.Accept("}")) {
      symbols_.CloseScope();
    } else if (lexer_.Accept(".loc")) {
      ReadSource();
    } else if (lexer_.Accept(".pragma")) {
      while (lexer_.Next() != ";") continue;
    } else if (lexer_.Accept(".reg")) {
      ReadRegisters();
    } else if (lexer_.Peek() == ".local" || lexer_.Peek() == ".shared") {
      symbols_.DeclareVariable(Variable::Parse(lexer_));
      lexer_.Expect(";");
    } else if (lexer_.Peek() == ".param") {
      Unsupported(Cat("instruction call in ", kernel_.name));
    } else if (lexer_.Peek().starts_with('.')) {
      lexer_.Reject();
    } else {
      ReadInstructionOrLabel();
    }
  }

  Position ReadPosition() { return {lexer_.Number(), lexer_.Number(), lexer_.Number()}; }

  void ReadSource() {
    const int line = lexer_.line();
    const Position position = ReadPosition();
    int inlined_at = -1;
    while (lexer_.line() == line) {
      if (lexer_.Next() != "inlined_at") continue;
      const auto caller = latest_source_.find(ReadPosition());
      if (caller != latest_source_.end()) inlined_at = caller->second;
    }
    latest_source_[position] = static_cast<int>(kernel_.sources.size());
    kernel_.sources.push_back({position[0], position[1], inlined_at});
  }

  void ReadRegisters() {
    // A floating-point register gets no width, so that its first use is refused.
    const int bits = Type::Parse(lexer_.Next()).bits;
    do {
      const std::string_view name = lexer_.Next();
      const bool numbered = lexer_.Accept("<");
      if (numbered) {
        lexer_.Number();
        lexer_.Expect(">");
      }
      symbols_.DeclareRegister(name, bits, numbered);
    } while (lexer_.Accept(","));
    lexer_.Expect(";");
  }

  void ReadInstructionOrLabel() {
    Instruction instruction{.ptx_line = lexer_.line(),
                            .source = static_cast<int>(kernel_.sources.size()) - 1};
    if (lexer_.Accept("@")) {
      instruction.guard_negated = lexer_.Accept("!");
      const auto guard = symbols_.FindRegister(lexer_.Peek());
      if (!guard || guard->bits != 1) lexer_.Reject();
      instruction.guard = guard->slot;
      lexer_.Next();
    }
    instruction.opcode = lexer_.Next();
    if (lexer_.Accept(":")) {
      if (!labels_.emplace(instruction.opcode, kernel_.code.size()).second) {
        Unsupported(Cat("second label ", instruction.opcode, " in ", kernel_.name));
      }
      return;
    }
    Statement statement(lexer_, symbols_, kernel_, instruction);
    const auto decoder = AllDecoders().find(statement.mnemonic());
    if (decoder == AllDecoders().end()) statement.Refuse("unknown mnemonic");
    instruction.run = decoder->second(statement);
    if (instruction.flow == Flow::kBranch) branches_[kernel_.code.size()] = statement.Label();
    statement.Finish();
    kernel_.code.push_back(std::move(instruction));
  }

  Kernel& kernel_;
  Lexer lexer_;
  Symbols symbols_;
  std::map<std::string_view, size_t> labels_;
  std::map<size_t, std::string_view> branches_;
  std::map<Position, int> latest_source_;
};

}  // namespace

std::string Kernel::SourceLines(const Instruction& instruction) const {
  std::string text;
  for (int i = instruction.source; i >= 0; i = sources[i].inlined_at) {
    text += Cat(text.empty() ? "" : " < ", module->source_files.at(sources[i].file), ":",
                sources[i].line);
  }
  return text;
}

std::string Kernel::Locate(const Instruction& instruction) const {
  const std::string file = module->path.substr(module->path.rfind('/') + 1);
  return Cat(name, " at ", SourceLines(instruction), " (", instruction.opcode, ", ", file, ":",
             instruction.ptx_line, ")");
}

Kernel Decode(const Module& module, const Entry& entry, const Addresses& addresses) {
  Kernel kernel{.module = &module, .entry = &entry, .name = ShortName(entry.name)};
  BodyReader(kernel, addresses).Read();
  kernel.executed.resize(kernel.code.size());
  return kernel;
}

}  // namespace ptxrun
