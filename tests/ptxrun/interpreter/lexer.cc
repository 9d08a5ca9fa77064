#include "tests/ptxrun/interpreter/lexer.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "tests/ptxrun/interpreter/report.h"

namespace ptxrun {
namespace {

size_t TokenLength(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == '"') return std::min(text.find('"', 1), text.size() - 1) + 1;
  size_t length = 0;
  while (length < text.size()) {
    const unsigned char c = text[length];
    if (std::isalnum(c) || c == '_' || c == '.' || c == '%' || c == '$') {
      ++length;
    } else if (text.substr(length, 2) == "::") {
      length += 2;
    } else {
      break;
    }
  }
  return std::max<size_t>(length, 1);
}

}  // namespace

Lexer::Lexer(std::string_view path, std::string_view text, int line)
    : path_(path), rest_(text), line_(line) {
  Next();
}

void Lexer::SkipSpace() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = std::min(rest_.find("*/"), rest_.size() - 2) + 2;
    } else if (!std::isspace(static_cast<unsigned char>(rest_[0]))) {
      return;
    }
    line_ += static_cast<int>(std::ranges::count(rest_.substr(0, length), '\n'));
    rest_.remove_prefix(length);
  }
}

std::string_view Lexer::Next() {
  const std::string_view taken = token_;
  if (taken.empty() && taken.data() != nullptr) Reject();
  SkipSpace();
  token_ = rest_.substr(0, TokenLength(rest_));
  rest_.remove_prefix(token_.size());
  return taken;
}

bool Lexer::Accept(std::string_view token) {
  if (token_ != token) return false;
  Next();
  return true;
}

void Lexer::Expect(std::string_view token) {
  if (!Accept(token)) Reject();
}

bool Lexer::AtNumber() const {
  return token_ == "-" || (!token_.empty() && std::isdigit(static_cast<unsigned char>(token_[0])));
}

uint64_t Lexer::Number() {
  if (Accept("-")) return -Number();
  std::string_view digits = token_;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (digits.starts_with("0x") || digits.starts_with("0X")) {
    base = 16;
    digits.remove_prefix(2);
  }
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end()) Reject();
  Next();
  return value;
}

void Lexer::SkipLine(int line) {
  while (line_ == line && !token_.empty()) Next();
}

std::string_view Lexer::SkipBlock() {
  const char* begin = token_.data();
  Expect("{");
  std::string_view last;
  for (int depth = 1; depth > 0;) {
    last = Next();
    depth += (last == "{") - (last == "}");
  }
  return {begin, last.end()};
}

void Lexer::Reject() const { Unsupported(Cat("syntax '", token_, "' at ", path_, ":", line_)); }

}  // namespace ptxrun
