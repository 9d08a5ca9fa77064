// Counts a command's items, reports those that fail, and shows progress on a terminal.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "core/status.h"

namespace rnsign::cli {

struct InputPosition {
  size_t offset, size;  // In bytes, with `offset` <= `size` and 0 < `size`.
};

// Empty unless standard input is a file that has a size.
std::optional<InputPosition> PositionInStandardInput();

class Progress {
 public:
  // With no `total`, the bar follows the position in standard input, if that is a file.
  Progress(std::string noun, std::optional<size_t> total);
  ~Progress();

  size_t count() const { return count_; }

  // One more item is done. An error is logged.
  void Step(const absl::Status& outcome);
  void Warn(std::string_view message);
  // For a command that knows better than the count how far it is.
  void SetFraction(double fraction) { fraction_ = fraction; }
  // Clears the line for other output.
  void Erase();
  // An error if any item failed.
  absl::Status Summary() const;

 private:
  struct Bar;

  std::optional<double> Fraction() const;

  std::string noun_;
  std::optional<size_t> total_;
  std::optional<double> fraction_;
  size_t count_ = 0;
  size_t failures_ = 0;
  std::chrono::steady_clock::time_point start_, next_draw_;
  std::unique_ptr<Bar> bar_;  // Null unless standard error is a terminal.
};

}  // namespace rnsign::cli
