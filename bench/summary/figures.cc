#include "bench/summary/figures.h"

#include <absl/strings/str_format.h>

#include <array>

namespace rnsign::bench {
namespace {

constexpr std::string_view kTargetCard = "NVIDIA H100 80GB HBM3";
constexpr double kMostMegabytes = 2048;
constexpr double kCertificatesTarget = 200'000;

enum class Bound : uint8_t { kAtLeast, kAtMost };

// A figure that is taken at each key size. A target of 0 means none.
struct SizedGoal {
  const char* title;
  const char* step;  // The size follows.
  const char* column;
  Bound bound;
  std::array<double, 4> targets;  // From RSA-1024 to RSA-4096.
};

// clang-format off
constexpr std::array<SizedGoal, 4> kSizedGoals = {{
  {"gpu-tensor's kernels, a second",   "kernels-gpu-tensor-",   "per_second", Bound::kAtLeast, {0, 3'450'000, 1'140'000, 580'000}},
  {"Through gRPC, a second",           "grpc-",                 "per_second", Bound::kAtLeast, {0, 3'100'000, 1'050'000, 540'000}},
  {"gpu-kawamura's kernels, a second", "kernels-gpu-kawamura-", "per_second", Bound::kAtLeast, {0, 640'000, 200'000, 86'000}},
  {"gpu-jeljeli, one signature, ms",   "latency-gpu-jeljeli-",  "latency_ms", Bound::kAtMost,  {0, 0.7, 1.5, 0}},
}};
// clang-format on

// gpu-tensor's kernels with more primes. These have no target.
struct MorePrimes {
  int bits, primes;
};
constexpr auto kMorePrimes = std::to_array<MorePrimes>({{3072, 3}, {4096, 4}});

// Rates with no target, which explain the others.
constexpr auto kOtherLoads = std::to_array<std::pair<const char*, const char*>>({
    {"host-ceiling", "gRPC with no signing: the host's limit"},
    {"load-without-grpc", "The library, without gRPC"},
    {"load-auto", "Through gRPC with --engine auto"},
    {"load-ps256", "Through gRPC with PS256"},
    {"load-10-keys", "Through gRPC with 10 keys"},
    {"load-1000-keys", "Through gRPC with 1,000 keys"},
});

class FigureTable {
 public:
  explicit FigureTable(bool is_target_card) : is_target_card_(is_target_card) {
    AddLine("", "Measured", "Target", "Of the target");
  }

  void Add(std::string_view title, const Step& step, const char* column, double target = 0,
           Bound bound = Bound::kAtLeast) {
    const std::optional<double> figure = step.Figure(column);
    std::string remark = figure && target != 0 ? Verdict(*figure, target, bound) : "";
    if (const Row engine = step.Cell("gpu_engine"); figure && bound == Bound::kAtLeast) {
      const std::optional<double> share = step.Figure("gpu_share");
      if (share && (*share < 0.995 || engine != "gpu-tensor")) {
        absl::StrAppendFormat(&remark, "%s(%.0f%% by %s)", remark.empty() ? "" : " ", 100 * *share,
                              engine.is_string() ? engine.get<std::string>() : "the GPU");
      }
    }
    const char* absence = step.outcome == Outcome::kFailed ? "FAILED" : "not run";
    const std::string limit = bound == Bound::kAtMost ? "max " : "";
    AddLine(title, figure ? Readable(*figure) : absence,
            target == 0 ? "" : limit + Readable(target), remark);
  }

  const std::string& text() const { return text_; }

 private:
  std::string Verdict(double figure, double target, Bound bound) const {
    const std::string share = absl::StrFormat("%4.0f%%", 100 * figure / target);
    const bool met = bound == Bound::kAtLeast ? figure >= target : figure <= target;
    return is_target_card_ ? share + (met ? " met" : " MISSED") : share;
  }

  void AddLine(std::string_view title, std::string_view figure, std::string_view target,
               std::string_view remark) {
    absl::StrAppendFormat(&text_, "  %-44s %10s %10s  %s", title, figure, target, remark);
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_ += '\n';
  }

  bool is_target_card_;
  std::string text_;
};

// Of the steps that serve one key through gRPC.
Step Largest(const Steps& steps, const char* column) {
  Step largest;
  for (const Step& step : steps.all()) {
    const bool serves = step.name.starts_with("grpc-") || step.name == "load-auto";
    if (serves && step.Figure(column) > largest.Figure(column)) largest = step;
  }
  return largest;
}

}  // namespace

std::string Readable(double figure) {
  if (figure < 100) return absl::StrFormat("%.2f", figure);
  std::string digits = absl::StrFormat("%.0f", figure);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string FiguresSection(const Steps& steps, const Row& gpu) {
  const bool is_target_card = gpu.contains("name") && gpu["name"] == Row(kTargetCard);
  FigureTable table(is_target_card);
  for (const SizedGoal& goal : kSizedGoals) {
    for (size_t i = 0; i < goal.targets.size(); ++i) {
      const std::string bits = absl::StrCat(1024 * (i + 1));
      if (!steps.Has(goal.step + bits)) continue;
      table.Add(absl::StrCat("RSA-", bits, "  ", goal.title), steps.Named(goal.step + bits),
                goal.column, goal.targets.at(i), goal.bound);
    }
  }
  for (const auto& [bits, primes] : kMorePrimes) {
    const std::string step = absl::StrCat("kernels-gpu-tensor-", bits, "x", primes);
    if (!steps.Has(step)) continue;
    table.Add(absl::StrCat("RSA-", bits, "  gpu-tensor, ", primes, " primes, a second"),
              steps.Named(step), "per_second");
  }
  if (steps.Has("certificates")) {
    Step issued = steps.Named("certificates");
    if (!issued.report.is_null()) issued.report["results"].erase(1);  // It signs nothing.
    table.Add("RSA-2048  Certificates, a second", issued, "per_second", kCertificatesTarget);
  }
  table.Add("Host memory, with the clients', MB", Largest(steps, "peak_host_mb"), "peak_host_mb",
            kMostMegabytes, Bound::kAtMost);
  table.Add("Device memory, of all processes, MB", Largest(steps, "peak_device_mb"),
            "peak_device_mb", kMostMegabytes, Bound::kAtMost);

  FigureTable others(is_target_card);
  for (const auto& [name, title] : kOtherLoads) others.Add(title, steps.Named(name), "per_second");
  const Step loaded = steps.Named("load-80-percent");
  others.Add("At 80% load: a batch's p99, ms", loaded, "p99_ms", 0, Bound::kAtMost);
  others.Add("At 80% load: an urgent call's p99, ms", loaded, "urgent_p99_ms", 0, Bound::kAtMost);

  return absl::StrCat(
      "Figures. The targets are for an ", kTargetCard, " with 16 cores",
      is_target_card ? ".\n" : ".\nThis is another card, so they are only for comparison.\n",
      table.text(), "\nOther loads, at the first key size. Rates are a second.\n",
      others.text().substr(others.text().find('\n') + 1));
}

}  // namespace rnsign::bench
