#include "bench/report.h"

#include <absl/strings/str_format.h>
#include <gmp.h>
#include <openssl/crypto.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "core/file.h"
#include "cuda/gpu_facts.h"
#include "signer/platform.h"

namespace rnsign::bench {
namespace {

constexpr double kMegabyte = 1 << 20;

std::string CpuName() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

Row FirstGpu() {
  const auto facts = cuda::DescribeGpu(0);
  if (!facts.ok()) return nullptr;
  return {{"name", facts->name},
          {"compute_capability", facts->compute_capability},
          {"multiprocessors", facts->multiprocessors},
          {"memory_mb", facts->memory_bytes >> 20},
          {"driver", facts->driver},
          {"driver_cuda", facts->driver_cuda}};
}

std::string Cell(const Row& value) {
  if (value.is_null()) return "-";
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_number_float()) return value.dump();
  const auto number = value.get<double>();
  return absl::StrFormat("%.*f", number >= 100 ? 0 : 2, number);
}

std::string Table(const std::vector<Row>& rows) {
  if (rows.empty()) return "Nothing was measured.\n";
  std::vector<std::string> lines(rows.size() + 1);
  for (const auto& column : rows.front().items()) {
    const std::string& name = column.key();
    std::vector<std::string> cells = {name};
    for (const Row& row : rows) cells.push_back(Cell(row.at(name)));
    const int width = static_cast<int>(std::ranges::max(cells, {}, &std::string::size).size());
    const bool is_text =
        std::ranges::any_of(rows, [&](const Row& row) { return row.at(name).is_string(); });
    for (size_t i = 0; i < cells.size(); ++i) {
      absl::StrAppendFormat(&lines[i], "%s%*s", lines[i].empty() ? "" : "  ",
                            is_text ? -width : width, cells[i]);
    }
  }
  std::string table;
  for (const std::string& line : lines) absl::StrAppend(&table, line, "\n");
  return table;
}

}  // namespace

std::string DescribeMachine(const Row& report) {
  std::string text =
      absl::StrCat(Cell(report.at("cpu")), ", ", Cell(report.at("cores")), " cores; OpenSSL ",
                   Cell(report.at("openssl")), "; GMP ", Cell(report.at("gmp")), "\n");
  if (const Row& gpu = report.at("gpu"); !gpu.is_null()) {
    absl::StrAppendFormat(
        &text, "%s, compute capability %s, %s multiprocessors, %s MB; driver %s, for CUDA %s\n",
        Cell(gpu.at("name")), Cell(gpu.at("compute_capability")), Cell(gpu.at("multiprocessors")),
        Cell(gpu.at("memory_mb")), Cell(gpu.at("driver")), Cell(gpu.at("driver_cuda")));
  }
  return text;
}

absl::Status PrintReport(std::string_view benchmark, const Results& results, bool json) {
  std::map<std::string, std::string> not_measured = results.not_measured;
  for (const auto& [name, engine, gpu] : AllEngines()) {
    if (!engine.ok()) not_measured.emplace(name, engine.status().message());
  }
  const Row report = {{"benchmark", benchmark},
                      {"cpu", CpuName()},
                      {"cores", AvailableCores()},
                      {"gpu", FirstGpu()},
                      {"openssl", OpenSSL_version(OPENSSL_VERSION_STRING)},
                      {"gmp", gmp_version},
                      {"peers", results.peers},
                      {"not_measured", not_measured},
                      {"results", results.rows}};
  std::string text = DescribeMachine(report);
  for (const auto& [name, setup] : results.peers) absl::StrAppend(&text, name, ": ", setup, "\n");
  for (const auto& [name, cause] : not_measured)
    absl::StrAppend(&text, name, " not measured: ", cause, "\n");
  return File::StandardOutput().Write(
      AsBytes(json ? report.dump(2) + "\n" : text + "\n" + Table(results.rows)));
}

double PeakMegabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

Row DeviceMegabytes(int gpu) {
  const auto bytes = cuda::DeviceBytesInUse(gpu);
  return bytes.ok() ? Row(static_cast<double>(*bytes) / kMegabyte) : Row();
}

double Quantile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  const auto rank = static_cast<size_t>(std::ceil(fraction * static_cast<double>(samples.size())));
  return samples.at(std::max<size_t>(rank, 1) - 1);
}

}  // namespace rnsign::bench
