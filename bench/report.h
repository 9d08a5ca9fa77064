// Results, as a table or as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include <string_view>
#include <vector>

#include "core/status.h"

namespace rnsign::bench {

// Columns by name, in order. Every row of a report has the same ones; null means "does not apply".
using Row = nlohmann::ordered_json;

// Also describes the machine, and the engines that cannot run on it.
absl::Status PrintReport(std::string_view benchmark, const std::vector<Row>& rows, bool json);

// Of this process, so far.
double PeakMegabytes();

// The value that `fraction` of the samples do not exceed. Needs: some samples.
double Quantile(std::vector<double> samples, double fraction);

}  // namespace rnsign::bench
