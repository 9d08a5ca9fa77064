// Chooses which of a job's warnings are printed.
#pragma once

#include <absl/strings/str_split.h>

#include <set>
#include <string>

namespace rnsign::cli {

// A fleet's requests tend to share a quirk, and the manifest has them all. So after the first few
// warnings, only one of each kind is worth showing.
class WarningFilter {
 public:
  size_t count() const { return count_; }

  bool Admits(std::string_view warning) {
    constexpr size_t kAlwaysShown = 20, kMaxKinds = 50;
    // Its kind is what it says apart from quoted text and numbers.
    std::string kind;
    bool is_quoted = false;
    for (const std::string_view word : absl::StrSplit(warning, ' ')) {
      is_quoted |= word.starts_with('\'');
      if (!is_quoted && word.find_first_of("0123456789") == word.npos) kind += word;
      is_quoted &= word.find('\'', 1) == word.npos;
    }
    const bool is_new = kinds_.size() < kMaxKinds && kinds_.insert(kind).second;
    return ++count_ <= kAlwaysShown || is_new;
  }

 private:
  size_t count_ = 0;
  std::set<std::string> kinds_;
};

}  // namespace rnsign::cli
