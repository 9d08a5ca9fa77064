#include "bench/summary/shapes.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>

#include "bench/summary/figures.h"

namespace rnsign::bench {
namespace {

constexpr double kLeastGain = 1.01;

struct TriedShape {
  std::optional<double> rate() const { return step.Figure("per_second"); }

  std::string name;
  bool is_default;
  Step step;
};

// By key size.
std::map<int, std::vector<TriedShape>> TriedShapes(const Steps& steps) {
  std::map<int, std::vector<TriedShape>> tried;
  for (const Row& row : steps.GpuRows()) {
    if (row.at("shape").is_null()) continue;
    const auto name = row.at("shape").get<std::string>();
    Step step = steps.Named("shape-" + name);
    const bool is_default = row.at("default");
    const auto ran = [&] {
      return step.outcome == Outcome::kPassed || step.outcome == Outcome::kFailed;
    };
    if (is_default && !ran()) step = steps.Named("kernels-gpu-tensor-" + row.at("bits").dump());
    if (ran()) tried[row.at("bits")].push_back({name, is_default, std::move(step)});
  }
  return tried;
}

// Not by chance: there were several rounds, and its slowest beats the other's fastest.
bool IsClearlyFaster(const TriedShape& shape, const TriedShape& other) {
  return shape.rate() && other.rate() && *shape.rate() >= kLeastGain * *other.rate() &&
         shape.step.Figure("slowest") < shape.step.Figure("fastest") &&
         shape.step.Figure("slowest") > other.step.Figure("fastest");
}

std::string ShapeLine(const TriedShape& shape, const TriedShape* standard) {
  if (!shape.rate()) {
    return absl::StrFormat("  %-24s %10s%s\n", shape.name, "FAILED",
                           shape.is_default ? "  default" : "");
  }
  std::string remark = shape.is_default ? "  default" : "";
  if (!shape.is_default && standard != nullptr && standard->rate()) {
    const bool differs = IsClearlyFaster(shape, *standard) || IsClearlyFaster(*standard, shape);
    remark = absl::StrFormat("  %+.1f%%%s", 100 * (*shape.rate() / *standard->rate() - 1),
                             differs ? "" : ", no clear difference");
  }
  return absl::StrFormat("  %-24s %10s%s\n", shape.name, Readable(*shape.rate()), remark);
}

}  // namespace

std::string ShapesSection(const Steps& steps) {
  std::string text;
  std::vector<std::string> better;
  bool any_works = false;
  for (const auto& [bits, shapes] : TriedShapes(steps)) {
    const auto found = std::ranges::find_if(shapes, &TriedShape::is_default);
    const TriedShape* standard = found == shapes.end() ? nullptr : &*found;
    const TriedShape* best = nullptr;
    for (const TriedShape& shape : shapes) {
      text += ShapeLine(shape, standard);
      any_works |= shape.rate().has_value();
      if (standard == nullptr || !shape.rate()) continue;
      const bool wins = !standard->rate() || IsClearlyFaster(shape, *standard);
      if (wins && (best == nullptr || shape.rate() > best->rate())) best = &shape;
    }
    if (best != nullptr) better.push_back(best->name);
  }
  if (text.empty()) return "";
  text = "Shapes of gpu-tensor's kernels, signatures a second\n" + text + "\n";
  if (!any_works) return text + "No shape works here. Use --engine gpu-kawamura if that passed.\n";
  if (better.empty()) return text + "No shape that was timed is clearly faster than its default.\n";
  return absl::StrCat(text, "This setting is faster than the defaults, or works where they fail:\n",
                      "  --tensor-shapes ", absl::StrJoin(better, ","),
                      "\nor in the configuration:\n  tensor_shapes = [\"",
                      absl::StrJoin(better, "\", \""), "\"]\n");
}

}  // namespace rnsign::bench
