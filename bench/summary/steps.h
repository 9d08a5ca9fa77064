// What scripts/device-report.sh leaves in its folder: steps.tsv, with a name, an outcome and a
// detail on each line, and for each step NAME.json, NAME.log and perhaps NAME.txt.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "bench/report.h"

namespace rnsign::bench {

enum class Outcome : uint8_t {
  kPassed,
  kFailed,
  kUnfinished,  // The run was interrupted, or its time was up.
  kSkipped,
};

struct Step {
  // A column of its last row, if it passed and has that number.
  std::optional<double> Figure(const char* column) const;
  // Null if there is none.
  Row Cell(const char* column) const;

  std::string name;
  Outcome outcome = Outcome::kSkipped;
  std::string detail;  // Why it did not pass. It has no folder names and no host name.
  Row report;          // What rnsign-bench printed, or null.
};

class Steps {
 public:
  static absl::StatusOr<Steps> Read(const std::filesystem::path& folder);

  // In the order in which they ran.
  const std::vector<Step>& all() const { return steps_; }
  // One that is not there counts as skipped.
  Step Named(const std::string& name) const;
  bool Has(const std::string& name) const;
  // The rows of `rnsign-bench gpu`, or none if that failed.
  Row GpuRows() const;

 private:
  std::vector<Step> steps_;
};

}  // namespace rnsign::bench
