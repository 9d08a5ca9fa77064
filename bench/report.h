// Results, as a table or as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace rnsign::bench {

// Columns by name, in order. Every row of a report has the same ones; null means "does not apply".
using Row = nlohmann::ordered_json;

struct Results {
  std::vector<Row> rows;
  std::map<std::string, std::string> peers;         // How each was set up, if that varies.
  std::map<std::string, std::string> not_measured;  // Why each was left out.
};

// Lines that name the CPU, the libraries and the first GPU, from what `PrintReport` gives as JSON.
std::string DescribeMachine(const Row& report);

// Also describes the machine, and the engines that cannot run on it.
absl::Status PrintReport(std::string_view benchmark, const Results& results, bool json);

// Of this process, so far.
double PeakMegabytes();

// In use on that GPU, or null if it does not say. Engines keep their buffers, so while one lives
// this is its peak.
Row DeviceMegabytes(int gpu);

// The value that `fraction` of the samples do not exceed. Needs: some samples.
double Quantile(std::vector<double> samples, double fraction);

}  // namespace rnsign::bench
