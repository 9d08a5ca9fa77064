// What flags and the configuration file alike can say about a signer.
#pragma once

#include <absl/strings/str_split.h>

#include "core/status.h"
#include "signer/options.h"
#include "signer/platform.h"

namespace rnsign {

inline constexpr size_t kMaxThreads = 1024;

inline std::vector<std::string> EngineChoices() {
  std::vector<std::string> names = EngineNames();
  names.insert(names.begin(), "auto");
  return names;
}

inline absl::Status ParseGpus(std::string_view text, std::optional<std::vector<int>>& gpus) {
  std::vector<int> numbers;
  if (text != "all" && text != "none") {
    for (const std::string_view number : absl::StrSplit(text, ',')) {
      if (!absl::SimpleAtoi(number, &numbers.emplace_back()) || numbers.back() < 0)
        return Invalid("write all, none, or numbers such as 0,2");
    }
  }
  gpus = text == "all" ? std::nullopt : std::optional(numbers);
  return absl::OkStatus();
}

// `text` has one name, or several with commas between.
inline absl::Status AddTensorShapes(std::string_view text, std::vector<std::string>& shapes) {
  for (const std::string_view name : absl::StrSplit(text, ',')) shapes.emplace_back(name);
  return CheckTensorShapes(shapes);
}

}  // namespace rnsign
