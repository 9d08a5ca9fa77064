#include <absl/strings/match.h>

#include <algorithm>

#include "bench/benchmarks.h"
#include "bench/methods.h"
#include "signer/clock.h"

namespace rnsign::bench {
namespace {

constexpr std::array<const char*, kOperationCount> kColumns = {
    "product_ns", "square_ns", "reduce_ns", "mod_multiply_ns", "mod_square_ns"};

// Of one number. Batches are long enough to hide the cost of reading the clock.
double Nanoseconds(const Method& method, const std::function<void()>& operation, Seconds duration) {
  constexpr size_t kBatch = 100;
  const Seconds start = Clock().ThreadTime();
  Seconds spent{};
  size_t count = 0;
  for (; count == 0 || spent < duration; count += kBatch) {
    for (size_t i = 0; i < kBatch; ++i) operation();
    spent = Clock().ThreadTime() - start;
  }
  return 1e9 * spent.count() / static_cast<double>(count * method.numbers);
}

}  // namespace

absl::StatusOr<std::vector<Row>> Run(const ArithmeticBenchmark& benchmark) {
  std::vector<Row> rows;
  for (const KeySize size : benchmark.sizes) {
    std::vector<Method> methods = ListMethods(size);
    std::erase_if(methods, [&](const Method& method) {
      return !absl::StrContains(method.name, benchmark.filter);
    });
    std::vector<std::array<std::vector<double>, kOperationCount>> times(methods.size());
    for (size_t round = 0; round < benchmark.rounds; ++round) {
      for (size_t m = 0; m < methods.size(); ++m) {
        if (!methods[m].is_right()) return absl::InternalError(methods[m].name + " is wrong");
        for (size_t i = 0; i < kOperationCount; ++i) {
          if (const auto& operation = methods[m].operations[i])
            times[m][i].push_back(Nanoseconds(methods[m], operation, Seconds(benchmark.seconds)));
        }
      }
    }
    for (size_t m = 0; m < methods.size(); ++m) {
      Row& row = rows.emplace_back(Row{{"method", methods[m].name}, {"bits", PrimeBits(size)}});
      // The best round: at this scale, interference only ever adds.
      for (size_t i = 0; i < kOperationCount; ++i)
        row[kColumns[i]] = times[m][i].empty() ? Row() : Row(std::ranges::min(times[m][i]));
    }
  }
  return rows;
}

}  // namespace rnsign::bench
