// rnsign-bench: the flags of each benchmark.
#include <iostream>

#include "bench/benchmarks.h"
#include "bench/contenders.h"
#include "bench/summary/page.h"
#include "core/file.h"
#include "program/completions.h"
#include "program/flags.h"
#include "program/logging.h"

namespace rnsign::bench {
namespace {

CLI::Validator KeyBits() {
  const auto to_index = [](std::string& bits) -> std::string {
    for (const KeySize size : kRegularKeySizes) {
      if (bits != absl::StrCat(ModulusBits(size))) continue;
      bits = absl::StrCat(Index(size));
      return "";
    }
    return "choose 1024, 2048, 3072 or 4096";
  };
  return {to_index, ""};
}

CLI::Validator Within(double least, double most) { return CLI::Range(least, most).description(""); }

template <class Benchmark>
void AddRoundFlags(CLI::App& command, Benchmark& benchmark) {
  command.add_option("--bits", benchmark.sizes, "Key sizes: 1024, 2048, 3072 or 4096")
      ->transform(KeyBits())
      ->type_name("N");
  command.add_option("--rounds", benchmark.rounds, "Rounds; a figure is their median")
      ->check(Within(1, 1000))
      ->capture_default_str();
  command.add_option("--seconds", benchmark.seconds, "For each figure, in each round")
      ->check(Within(0, 600))
      ->capture_default_str();
}

CLI::App* Define(CLI::App& app, ArithmeticBenchmark& benchmark) {
  CLI::App* command =
      app.add_subcommand("arithmetic", "Multiplication, squaring and reduction by each CPU method");
  command->add_option("--method", benchmark.filter, "Only methods whose name contains this")
      ->type_name("TEXT");
  AddRoundFlags(*command, benchmark);
  return command;
}

CLI::App* Define(CLI::App& app, EngineBenchmark& benchmark) {
  CLI::App* command = app.add_subcommand(
      "engines", "Each engine on one core or GPU stream, beside OpenSSL and GMP");
  command->add_option("--engine", benchmark.engines, "Default: all that can run")
      ->check(CLI::IsMember(EngineNames()).description(""))
      ->type_name("NAME");
  command->add_option("--batch", benchmark.batches, "Signatures at a time (default: a few sizes)")
      ->check(Within(1, 1 << 20))
      ->type_name("N");
  AddRoundFlags(*command, benchmark);
  return command;
}

CLI::App* Define(CLI::App& app, KernelBenchmark& benchmark) {
  CLI::App* command =
      app.add_subcommand("kernels", "Each GPU engine at its fastest: whole waves, three at once");
  command->add_option("--engine", benchmark.engines, "Default: the GPU engines that can run")
      ->check(CLI::IsMember(EngineNames()).description(""))
      ->type_name("NAME");
  command->add_option("--tensor-shapes", benchmark.tensor_shapes, "At most one for each key size")
      ->delimiter(',')
      ->type_name("NAME");
  command->add_option("--waves", benchmark.waves, "In a batch")
      ->check(Within(1, 64))
      ->capture_default_str();
  AddRoundFlags(*command, benchmark);
  return command;
}

CLI::App* Define(CLI::App& app, GpuList& /*list*/) {
  return app.add_subcommand("gpu", "The first GPU, and the engines and tensor shapes that fit it");
}

void AddTargetFlags(CLI::App& command, ServiceBenchmark& benchmark) {
  command.add_option("--server", benchmark.server, "Default: one in this process, with a test key")
      ->type_name("ADDR");
  command.add_option("--key", benchmark.key, "The key's name on that server")
      ->needs("--server")
      ->type_name("NAME");
  command.add_option("--bits", benchmark.size, "Of the test key (default: 2048)")
      ->transform(KeyBits())
      ->excludes("--server")
      ->type_name("N");
  command.add_option("--seconds", benchmark.seconds, "For each load")
      ->check(Within(0, 600))
      ->capture_default_str();
  AddEngineFlags(command, benchmark.signer);
  AddAlgorithmFlag(command, benchmark.algorithm);
}

CLI::App* Define(CLI::App& app, ServiceBenchmark& benchmark) {
  CLI::App* command = app.add_subcommand("service", "Rate, p50 and p99 through gRPC");
  AddTargetFlags(*command, benchmark);
  command->add_flag("--in-process", benchmark.in_process, "Call the library, without gRPC")
      ->excludes("--server");
  command->add_option("--keys", benchmark.keys, "Spread the calls over this many keys")
      ->check(Within(1, 10'000))
      ->excludes("--server")
      ->type_name("N");
  command
      ->add_flag("--copy-only", benchmark.copy_only,
                 "The host's ceiling: an engine that only copies")
      ->excludes("--server", "--in-process", "--keys");
  command->add_option("--rate", benchmark.rate, "Offer this many signatures a second")
      ->check(Within(0, 1e9))
      ->type_name("N");
  command->add_option("--batch", benchmark.batch, "Digests in a call (default: a range of loads)")
      ->check(Within(1, 4096))
      ->type_name("N");
  command->add_option("--callers", benchmark.callers, "Calls in flight")
      ->check(Within(1, 1024))
      ->needs("--batch")
      ->capture_default_str();
  command->add_flag("--urgent", benchmark.urgent, "Use PRIORITY_LATENCY")->needs("--batch");
  return command;
}

CLI::App* Define(CLI::App& app, LoadBenchmark& benchmark) {
  CLI::App* command =
      app.add_subcommand("load", "Latency against load, and overload, in an open loop");
  AddTargetFlags(*command, benchmark.service);
  command->add_option("--batch", benchmark.service.batch, "Digests in a call")
      ->check(Within(1, 4096))
      ->capture_default_str()
      ->type_name("N");
  command->add_option("--load", benchmark.loads, "Multiples of the capacity (default: 0.1 to 10)")
      ->check(Within(0.001, 100))
      ->type_name("X");
  return command;
}

CLI::App* Define(CLI::App& app, CertificateBenchmark& benchmark) {
  CLI::App* command = app.add_subcommand("certs", "rnsign issue beside openssl ca");
  command->add_option("--count", benchmark.count, "Requests; each takes 4 KB of temporary files")
      ->check(Within(1, 1e8))
      ->capture_default_str();
  command->add_flag("--no-openssl", benchmark.without_peer, "Leave out openssl ca");
  AddEngineFlags(*command, benchmark.signer);
  return command;
}

int Main(int argc, char** argv) {
  CLI::App app("Times rnsign, and verifies what it times.", "rnsign-bench");
  app.set_version_flag("--version", "rnsign-bench " RNSIGN_VERSION);
  app.require_subcommand(1);
  AddCompletionsFlag(app);
  app.get_formatter()->enable_footer_formatting(false);
  app.footer(
      "Examples:\n"
      "  rnsign-bench engines --bits 2048 --engine cpu-mulx\n"
      "  rnsign-bench service --batch 4096 --callers 16 --json");
  bool json = false;
  std::map<const CLI::App*, std::function<absl::StatusOr<std::vector<Row>>()>> runs;
  const auto add = [&](auto& benchmark) {
    CLI::App* command = Define(app, benchmark);
    command->add_flag("--json", json, "Print JSON");
    runs[command] = [&benchmark] { return Run(benchmark); };
  };
  EngineBenchmark engines;
  KernelBenchmark kernels;
  GpuList gpu_list;
  ArithmeticBenchmark arithmetic;
  ServiceBenchmark service;
  LoadBenchmark load;
  CertificateBenchmark certificates;
  add(engines);
  add(kernels);
  add(arithmetic);
  add(service);
  add(load);
  add(certificates);
  add(gpu_list);

  std::string folder;
  CLI::App* summary = app.add_subcommand("summary", "One page about a run of device-report.sh");
  summary->add_option("folder", folder, "What it wrote")->required();

  CLI::App* child = app.add_subcommand(kOpenSslCommand)->group("");
  child->add_option("bits", service.size)->transform(KeyBits())->required();
  child->add_option("batch", service.batch)->check(Within(1, 1 << 20))->required();
  child->add_option("seconds", service.seconds)->required();
  if (const auto exit_status = ParseFlags(app, argc, argv)) return *exit_status;
  UseTerseLog("rnsign-bench", /*verbose=*/false);

  absl::Status status;
  if (child->parsed()) {
    const Contender openssl = OpenSslContender(service.size);
    status = openssl.time_batch(1, {}).status();  // Its first signature sets up blinding.
    const auto time = openssl.time_batch(service.batch, Seconds(service.seconds));
    status.Update(time.status());
    if (status.ok()) std::cout << time->count() << '\n';
  } else if (summary->parsed()) {
    const auto page = Summarise(folder);
    status = page.ok() ? File::StandardOutput().Write(AsBytes(page->text)) : page.status();
    if (status.ok() && !page->passed) return kExitFailure;
  } else {
    const auto rows = runs.at(app.get_subcommands().front())();
    status = rows.ok() ? PrintReport(app.get_subcommands().front()->get_name(), *rows, json)
                       : rows.status();
  }
  if (!status.ok()) Log(Severity::kError, status.message());
  return status.ok() ? 0 : kExitFailure;
}

}  // namespace
}  // namespace rnsign::bench

int main(int argc, char** argv) { return rnsign::bench::Main(argc, argv); }
