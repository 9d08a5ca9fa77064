#include "bench/summary/page.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "bench/summary/figures.h"
#include "bench/summary/shapes.h"
#include "bench/summary/steps.h"

namespace rnsign::bench {
namespace {

constexpr size_t kPageWidth = 100;

std::vector<Step> StepsWith(const Steps& steps, Outcome outcome) {
  std::vector<Step> found;
  std::ranges::copy_if(steps.all(), std::back_inserter(found),
                       [&](const Step& step) { return step.outcome == outcome; });
  return found;
}

// Names that share a detail share a paragraph.
std::string StepList(std::string_view heading, const std::vector<Step>& steps) {
  if (steps.empty()) return "";
  std::vector<std::string> details;
  for (const Step& step : steps) {
    if (std::ranges::count(details, step.detail) == 0) details.push_back(step.detail);
  }
  std::vector<std::string> lines = {std::string(heading)};
  for (const std::string& detail : details) {
    lines.emplace_back(" ");
    for (const Step& step : steps) {
      if (step.detail != detail) continue;
      if (lines.back().size() + step.name.size() + 2 > kPageWidth) lines.emplace_back(" ");
      absl::StrAppend(&lines.back(), " ", step.name, ",");
    }
    lines.back().pop_back();
    if (!detail.empty()) lines.push_back("      " + detail);
  }
  return absl::StrJoin(lines, "\n") + "\n";
}

// Null if some engine may be able to run.
Row WhyNoGpu(const Steps& steps) {
  const Row rows = steps.GpuRows();
  const bool none = !rows.empty() && std::ranges::all_of(rows, [](const Row& row) {
    return row.at("fits") == false;
  });
  return none ? rows.front().at("reason") : Row();
}

std::string Unfit(const Steps& steps) {
  std::vector<Step> unfit;
  for (const Row& row : steps.GpuRows()) {
    if (row.at("fits") != false || !row.at("shape").is_null()) continue;
    unfit.push_back(
        {.name = row.at("engine").get<std::string>() + " at RSA-" + row.at("bits").dump(),
         .detail = row.at("reason")});
  }
  return StepList("This GPU cannot run", unfit);
}

Page Compose(const Steps& steps) {
  const auto described =
      std::ranges::find_if(steps.all(), [](const Step& step) { return !step.report.is_null(); });
  const Row machine = described == steps.all().end() ? Row() : described->report;
  const std::string head = absl::StrCat("rnsign " RNSIGN_VERSION " device report\n",
                                        machine.is_null() ? "" : DescribeMachine(machine));
  if (const Row reason = WhyNoGpu(steps); !reason.is_null()) {
    return {absl::StrCat(
        head, "\nFAILED: there is no GPU that rnsign can use: ", reason.get<std::string>(),
        ".\nNothing was tested or timed. rnsign needs an NVIDIA card from Turing on, and a "
        "driver for CUDA 13.\n")};
  }

  const std::vector<Step> passed = StepsWith(steps, Outcome::kPassed);
  const std::vector<Step> failed = StepsWith(steps, Outcome::kFailed);
  const std::vector<Step> unfinished = StepsWith(steps, Outcome::kUnfinished);
  const std::vector<Step> skipped = StepsWith(steps, Outcome::kSkipped);
  const bool gpu_signed = std::ranges::any_of(passed, [](const Step& step) {
    return step.name != "gpu" && step.name != "host-ceiling" && step.Figure("gpu_share") != 0;
  });
  std::string_view verdict = "PASSED";
  if (!unfinished.empty() || !gpu_signed) verdict = "INCOMPLETE";
  if (!failed.empty()) verdict = "FAILED";

  std::vector<std::string> sections = {
      head,
      absl::StrCat(verdict, ". Steps: ", passed.size(), " passed, ", failed.size(), " failed, ",
                   unfinished.size(), " not finished, ", skipped.size(), " skipped.\n",
                   gpu_signed
                       ? "A step passes if its signatures are right, even if it misses a target.\n"
                       : "No step that passed signed on the GPU.\n"),
      StepList("Failed; each has a .log or .txt file of its name", failed),
      FiguresSection(steps, machine.is_null() ? Row() : machine.at("gpu")),
      ShapesSection(steps),
      StepList("Passed", passed),
      StepList("Not finished", unfinished),
      StepList("Skipped", skipped),
      Unfit(steps)};
  std::erase(sections, "");
  return {absl::StrJoin(sections, "\n"), verdict == "PASSED"};
}

}  // namespace

absl::StatusOr<Page> Summarise(const std::filesystem::path& folder) {
  RNSIGN_ASSIGN(const Steps steps, Steps::Read(folder));
  try {
    return Compose(steps);
  } catch (const Row::exception& error) {
    return Invalid("a JSON file there is not as this rnsign-bench writes it: ", error.what());
  }
}

}  // namespace rnsign::bench
