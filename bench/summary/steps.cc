#include "bench/summary/steps.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "core/text.h"

namespace rnsign::bench {
namespace {

constexpr size_t kLongestQuote = 200;
constexpr std::string_view kAllTestsSkipped = "4";  // As Catch2's exit status.

std::vector<std::string> LinesOf(const std::filesystem::path& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    absl::StripAsciiWhitespace(&line);
    if (!line.empty()) lines.push_back(line);
  }
  return lines;
}

// The page is sent to strangers, and a path may hold a user's name.
std::string Anonymous(std::string_view line) {
  std::array<char, 256> buffer{};
  gethostname(buffer.data(), buffer.size() - 1);
  const std::string_view host = buffer.data();
  const std::string_view first_label = host.substr(0, host.find('.'));
  const auto is_in_word = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_./~", c);
  };
  std::string out;
  while (!line.empty() && out.size() < kLongestQuote) {
    std::string_view word(line.begin(), std::ranges::find_if_not(line, is_in_word));
    if (word.empty()) {
      out += absl::ascii_isprint(line.front()) ? line.front() : '?';
      line.remove_prefix(1);
      continue;
    }
    line.remove_prefix(word.size());
    if (const size_t slash = word.rfind('/'); slash != word.npos) word.remove_prefix(slash + 1);
    const bool is_host = !first_label.empty() && word.substr(0, word.find('.')) == first_label;
    out += is_host ? "HOST" : word;
  }
  return line.empty() ? out : out + "...";
}

// The first line that names a fault. Failing that, the last line of a program that ended by itself.
std::string Cause(const std::filesystem::path& stem, bool was_stopped = false) {
  std::vector<std::string> lines = LinesOf(stem.string() + ".txt");
  std::ranges::move(LinesOf(stem.string() + ".log"), std::back_inserter(lines));
  if (lines.empty()) return "";
  const auto fault = std::ranges::find_if(lines, [](const std::string& line) {
    return absl::StrContains(line, "error: ") || absl::StrContains(line, "failed: ") ||
           absl::StrContains(line, "= Invalid ");
  });
  if (was_stopped && fault == lines.end()) return "";
  return ": " + Anonymous(fault == lines.end() ? lines.back() : *fault);
}

void JudgeExit(const std::filesystem::path& stem, std::string_view status, Step& step) {
  const bool is_tests = step.name.starts_with("tests-");
  step.outcome = Outcome::kFailed;
  if (is_tests && status == kAllTestsSkipped) {
    step.outcome = Outcome::kSkipped;
    step.detail = "none of its tests applies to this GPU";
  } else if (status != "0") {
    step.detail = absl::StrCat("exit status ", status, Cause(stem));
  } else if (is_tests) {
    step.outcome = Outcome::kPassed;
  } else {
    const Row report = Row::parse(std::ifstream(stem.string() + ".json"), nullptr,
                                  /*allow_exceptions=*/false);
    if (!report.contains("results") || !report["results"].is_array() || report["results"].empty()) {
      step.detail = "it printed no results";
      return;
    }
    step.report = report;
    if (const Row failed = step.Cell("failed_checks"); failed.is_number() && failed != 0) {
      step.detail = failed.dump() + " signatures failed their check, and were made again";
      return;
    }
    step.outcome = Outcome::kPassed;
  }
}

absl::StatusOr<Step> ReadStep(const std::filesystem::path& folder, const std::string& line) {
  std::vector<std::string> fields = absl::StrSplit(line, '\t');
  fields.resize(3);
  const std::string& outcome = fields[1];
  Step step{.name = fields[0], .detail = fields[2]};
  if (outcome == "exited") {
    step.detail.clear();
    JudgeExit(folder / step.name, fields[2], step);
  } else if (outcome == "timeout") {
    step.outcome = Outcome::kFailed;
    step.detail =
        absl::StrCat("stopped at its limit of ", fields[2], " s, which --time-limits can raise",
                     Cause(folder / step.name, /*was_stopped=*/true));
  } else if (outcome == "unfinished") {
    step.outcome = Outcome::kUnfinished;
  } else if (outcome != "skipped") {
    return Invalid("steps.tsv has a line with no known outcome: ", Quote(line));
  }
  return step;
}

}  // namespace

Row Step::Cell(const char* column) const {
  if (report.is_null()) return nullptr;
  const Row& row = report["results"].back();
  return row.contains(column) ? row[column] : Row();
}

std::optional<double> Step::Figure(const char* column) const {
  const Row cell = Cell(column);
  if (outcome != Outcome::kPassed || !cell.is_number()) return std::nullopt;
  return cell.get<double>();
}

absl::StatusOr<Steps> Steps::Read(const std::filesystem::path& folder) {
  Steps steps;
  for (const std::string& line : LinesOf(folder / "steps.tsv")) {
    RNSIGN_ASSIGN(Step step, ReadStep(folder, line));
    std::erase_if(steps.steps_, [&](const Step& earlier) { return earlier.name == step.name; });
    steps.steps_.push_back(std::move(step));
  }
  if (!steps.steps_.empty()) return steps;
  return Invalid(Quote((folder / "steps.tsv").string()),
                 " is missing or empty; name a folder that device-report.sh wrote");
}

bool Steps::Has(const std::string& name) const {
  return std::ranges::count(steps_, name, &Step::name) > 0;
}

Step Steps::Named(const std::string& name) const {
  const auto step = std::ranges::find(steps_, name, &Step::name);
  return step == steps_.end() ? Step{.name = name} : *step;
}

Row Steps::GpuRows() const {
  const Step gpu = Named("gpu");
  return gpu.outcome == Outcome::kPassed ? gpu.report["results"] : Row::array();
}

}  // namespace rnsign::bench
