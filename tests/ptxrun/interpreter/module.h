// The declarations of a PTX file. The bodies of its kernels are left as text.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "tests/ptxrun/interpreter/lexer.h"

namespace ptxrun {

// A fundamental type. A predicate has one bit, and anything that ptxrun does not know has none.
struct Type {
  static Type Parse(std::string_view name);

  int bits = 0;
  bool is_signed = false;
};

struct Variable {
  // Starts at the state space, and stops before the separator.
  static Variable Parse(Lexer& lexer);

  std::string_view space, name;
  size_t alignment = 0;
  size_t bytes = 0;  // Zero for dynamic shared memory.
  std::vector<std::byte> initial;
};

struct Entry {
  std::string_view name;
  std::vector<Variable> parameters;
  uint32_t max_threads = 1024;
  std::string_view body;
  int line = 0;
};

struct Module {
  explicit Module(std::string file);
  Module(const Module&) = delete;

  std::string path;
  std::string text;  // Every string_view points into this.
  std::map<std::string_view, Entry> entries;
  std::map<std::string_view, Variable> variables;
  std::map<uint64_t, std::string_view> source_files;
};

}  // namespace ptxrun
