// Any number of items for a message, which shows the first few.
#pragma once

#include <absl/strings/str_cat.h>

#include <string>

namespace rnsign {

class Listing {
 public:
  bool empty() const { return count_ == 0; }

  void Add(std::string_view item) {
    if (++count_ <= kMostShown) absl::StrAppend(&shown_, count_ == 1 ? "" : "; ", item);
  }

  std::string Text() const {
    if (count_ <= kMostShown) return shown_;
    return absl::StrCat(shown_, "; and ", count_ - kMostShown, " more");
  }

 private:
  static constexpr size_t kMostShown = 10;

  size_t count_ = 0;
  std::string shown_;
};

}  // namespace rnsign
