#include "tests/ptxrun/interpreter/module.h"

#include <fstream>

#include "tests/ptxrun/interpreter/report.h"

namespace ptxrun {
namespace {

void ParseInitializer(Lexer& lexer, size_t element_bytes, std::vector<std::byte>& out) {
  if (lexer.Accept("{")) {
    do ParseInitializer(lexer, element_bytes, out);
    while (lexer.Accept(","));
    lexer.Expect("}");
    return;
  }
  const uint64_t value = lexer.Number();
  for (size_t i = 0; i < element_bytes; ++i) out.push_back(static_cast<std::byte>(value >> 8 * i));
}

Entry ParseEntry(Lexer& lexer) {
  Entry entry{.name = lexer.Next()};
  lexer.Expect("(");
  while (!lexer.Accept(")")) {
    entry.parameters.push_back(Variable::Parse(lexer));
    lexer.Accept(",");
  }
  while (lexer.Peek() != "{") {
    if (lexer.Accept(".maxntid")) {
      entry.max_threads = lexer.Number();
      while (lexer.Accept(",")) entry.max_threads *= lexer.Number();
    } else if (lexer.Accept(".minnctapersm") || lexer.Accept(".maxnreg")) {
      lexer.Number();
    } else {
      lexer.Reject();
    }
  }
  entry.line = lexer.line();
  entry.body = lexer.SkipBlock();
  return entry;
}

}  // namespace

Type Type::Parse(std::string_view name) {
  if (name.starts_with('.')) name.remove_prefix(1);
  if (name == "pred") return {.bits = 1};
  if (name.find_first_of("bus") != 0) return {};
  for (const int bits : {8, 16, 32, 64}) {
    if (name.substr(1) == std::to_string(bits)) return {bits, name[0] == 's'};
  }
  return {};
}

Variable Variable::Parse(Lexer& lexer) {
  Variable variable{.space = lexer.Next()};
  if (lexer.Accept(".align")) variable.alignment = lexer.Number();
  const size_t element_bytes = Type::Parse(lexer.Peek()).bits / 8;
  if (element_bytes == 0) lexer.Reject();
  lexer.Next();
  if (lexer.Accept(".ptr")) {  // What follows describes the pointer's target.
    lexer.Accept(".global");
    if (lexer.Accept(".align")) lexer.Number();
  }
  variable.alignment = std::max(variable.alignment, element_bytes);
  variable.name = lexer.Next();
  variable.bytes = element_bytes;
  while (lexer.Accept("[")) {
    variable.bytes *= lexer.AtNumber() ? lexer.Number() : 0;
    lexer.Expect("]");
  }
  if (lexer.Accept("=")) ParseInitializer(lexer, element_bytes, variable.initial);
  return variable;
}

Module::Module(std::string file) : path(std::move(file)) {
  if (!std::getline(std::ifstream(path), text, '\0')) Unsupported("or missing file " + path);
  Lexer lexer(path, text);
  while (!lexer.Peek().empty()) {
    const std::string_view word = lexer.Peek();
    if (word == ".version" || word == ".target" || word == ".address_size") {
      lexer.SkipLine(lexer.line());
    } else if (word == ".visible" || word == ".extern" || word == ".weak") {
      lexer.Next();
    } else if (word == ".global" || word == ".const" || word == ".shared") {
      const Variable variable = Variable::Parse(lexer);
      variables[variable.name] = variable;
      lexer.Expect(";");
    } else if (lexer.Accept(".entry")) {
      const Entry entry = ParseEntry(lexer);
      entries[entry.name] = entry;
    } else if (lexer.Accept(".file")) {
      const uint64_t index = lexer.Number();
      const std::string_view quoted = lexer.Next();
      const size_t name = quoted.find_last_of("/\"", quoted.size() - 2) + 1;
      source_files[index] = quoted.substr(name, quoted.size() - 1 - name);
    } else if (word == ".section" || word == ".func") {  // A `call` is refused when it is decoded.
      while (lexer.Peek() != "{" && lexer.Peek() != ";") lexer.Next();
      if (!lexer.Accept(";")) lexer.SkipBlock();
    } else {
      lexer.Reject();
    }
  }
}

}  // namespace ptxrun
