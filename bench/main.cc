// rnsign-bench: the flags of each benchmark.
#include <absl/strings/str_join.h>

#include <iostream>

#include "bench/benchmarks.h"
#include "bench/contenders.h"
#include "bench/summary/page.h"
#include "core/file.h"
#include "core/log.h"
#include "core/openssl_paths.h"
#include "program/completions.h"
#include "program/logging.h"

namespace rnsign::bench {
namespace {

// Takes a length of modulus to the size with two primes.
CLI::Validator KeyBits(KeySize largest = KeySize::k8192) {
  const auto to_index = [largest](std::string& bits) -> std::string {
    std::vector<size_t> choices;
    for (const KeySize size : std::span(kRegularKeySizes).first(Index(largest) + 1)) {
      if (bits != absl::StrCat(choices.emplace_back(ModulusBits(size)))) continue;
      bits = absl::StrCat(Index(size));
      return "";
    }
    return absl::StrCat("choose from ", absl::StrJoin(choices, ", "));
  };
  return {to_index, ""};
}

template <class Benchmark>
void AddRoundFlags(CLI::App& command, Benchmark& benchmark, KeySize largest = KeySize::k4096) {
  if constexpr (requires { benchmark.sizes; }) {
    AddOption(command, "--bits", "N", benchmark.sizes,
              absl::StrCat("Key sizes, from 1024 to ", ModulusBits(largest)))
        ->transform(KeyBits(largest));
  }
  AddNumber(command, "--rounds", benchmark.rounds, 1, 1000, "Rounds; a figure is their median")
      ->capture_default_str();
  AddNumber(command, "--seconds", benchmark.seconds, 0, 600.0, "For each figure, in each round")
      ->capture_default_str();
}

void AddFlags(CLI::App& command, ArithmeticBenchmark& benchmark) {
  AddOption(command, "--method", "TEXT", benchmark.filter, "Only methods whose name contains this");
  AddRoundFlags(command, benchmark);
}

void AddFlags(CLI::App& command, EngineBenchmark& benchmark) {
  AddOption(command, "--engine", "NAME", benchmark.engines, "Default: all that can run")
      ->check(OneOf(EngineNames()));
  AddNumber(command, "--batch", benchmark.batches, 1, 1 << 20,
            "Signatures at a time (default: a few sizes)");
  AddNumber(command, "--primes", benchmark.primes, 2, kMaxPrimes, "In a key (default: 2)");
  AddOption(command, "--intel-library", "FILE", benchmark.intel_library,
            "Intel's libcrypto_mb.so (default: from the library path, if it is there)");
  AddRoundFlags(command, benchmark, KeySize::k8192);
}

void AddFlags(CLI::App& command, KernelBenchmark& benchmark) {
  AddOption(command, "--engine", "NAME", benchmark.engines, "Default: the GPU engines that can run")
      ->check(OneOf(EngineNames()));
  AddOption(command, "--tensor-shapes", "NAME", benchmark.tensor_shapes,
            "At most one for each key size")
      ->delimiter(',');
  AddNumber(command, "--primes", benchmark.primes, 2, kMaxPrimes, "Of each key")
      ->capture_default_str();
  AddNumber(command, "--waves", benchmark.waves, 1, 64, "In a batch")->capture_default_str();
  AddRoundFlags(command, benchmark);
}

void AddFlags(CLI::App& /*command*/, GpuList& /*list*/) {}

void AddTargetFlags(CLI::App& command, ServiceBenchmark& benchmark) {
  AddOption(command, "--server", "ADDR", benchmark.server,
            "Default: one in this process, with a test key");
  AddOption(command, "--key", "NAME", benchmark.key, "The key's name on that server")
      ->needs("--server")
      ->capture_default_str();
  AddOption(command, "--bits", "N", benchmark.size, "Of the test key (default: 2048)")
      ->transform(KeyBits())
      ->excludes("--server");
  AddNumber(command, "--seconds", benchmark.seconds, 0, 600.0, "For each load")
      ->capture_default_str();
  AddEngineFlags(command, benchmark.signer);
  AddAlgorithmFlag(command, benchmark.algorithm);
}

void AddFlags(CLI::App& command, ServiceBenchmark& benchmark) {
  AddTargetFlags(command, benchmark);
  command.add_flag("--in-process", benchmark.in_process, "Call the library, without gRPC")
      ->excludes("--server");
  AddNumber(command, "--keys", benchmark.keys, 1, 10'000, "Spread the calls over this many keys")
      ->excludes("--server");
  command
      .add_flag("--copy-only", benchmark.copy_only,
                "The host's ceiling: an engine that only copies")
      ->excludes("--server", "--in-process", "--keys");
  AddNumber(command, "--rate", benchmark.rate, 0, 1e9, "Offer this many signatures a second");
  AddNumber(command, "--batch", benchmark.batch, 1, 4096,
            "Digests in a call (default: a range of loads)");
  AddNumber(command, "--callers", benchmark.callers, 1, 1024, "Calls in flight")
      ->needs("--batch")
      ->capture_default_str();
  command.add_flag("--urgent", benchmark.urgent, "Use PRIORITY_LATENCY")->needs("--batch");
  command
      .add_flag("--shared-client", benchmark.shares_client,
                "With --batch 1: all callers call Sign on one client")
      ->needs("--batch");
}

void AddFlags(CLI::App& command, LoadBenchmark& benchmark) {
  AddTargetFlags(command, benchmark.service);
  AddNumber(command, "--batch", benchmark.service.batch, 1, 4096, "Digests in a call")
      ->capture_default_str();
  AddNumber(command, "--load", benchmark.loads, 0.001, 100.0,
            "Multiples of the capacity (default: 0.1 to 10)")
      ->type_name("X");
  AddOption(command, "--urgent-key", "NAME", benchmark.urgent_key,
            "Another key on that server, for the urgent calls")
      ->needs("--server");
  AddOption(command, "--urgent-bits", "N", benchmark.urgent_size,
            "Of another test key, for the urgent calls")
      ->transform(KeyBits())
      ->excludes("--server");
}

void AddFlags(CLI::App& command, CertificateBenchmark& benchmark) {
  AddNumber(command, "--count", benchmark.count, 1, 100'000'000,
            "Requests; each takes 4 KB of temporary files")
      ->capture_default_str();
  command.add_flag("--no-openssl", benchmark.without_peer, "Leave out openssl ca");
  AddEngineFlags(command, benchmark.signer);
}

void AddFlags(CLI::App& command, Pkcs11Benchmark& benchmark) {
  AddOption(command, "--module", "FILE", benchmark.module,
            "rnsign's (default: ../lib/librnsign-pkcs11.so from this program)");
  AddOption(command, "--softhsm", "FILE", benchmark.softhsm,
            "libsofthsm2.so (default: the system's, if it is there)")
      ->envname("RNSIGN_SOFTHSM");
  AddNumber(command, "--threads", benchmark.threads, 2, 1024,
            "That sign at once, each in a session")
      ->capture_default_str();
  AddRoundFlags(command, benchmark);
}

void WarnOfFlagsForAnotherServer(const CLI::App& command) {
  const auto is_given = [&](const char* flag) {
    const CLI::Option* option = command.get_option_no_throw(flag);
    return option != nullptr && !option->empty();
  };
  if (!is_given("--server")) return;
  for (const char* flag : {"--engine", "--latency-engine", "--small-batch-engine", "--gpus",
                           "--tensor-shapes", "--threads"}) {
    if (is_given(flag))
      Log(Severity::kWarning, flag, " has no effect with --server; give it to that rnsignd");
  }
}

// What `OpenSslWithoutIfmaContender` runs.
absl::Status PrintOpenSslTime(const ServiceBenchmark& benchmark, size_t primes) {
  RNSIGN_ASSIGN(const KeySize size, WithPrimes(benchmark.size, primes));
  const Contender openssl = OpenSslContender(size);
  RNSIGN_TRY(openssl.time_batch(1, {}).status());  // Its first signature sets up blinding.
  RNSIGN_ASSIGN(const Seconds time,
                openssl.time_batch(benchmark.batch, Seconds(benchmark.seconds)));
  std::cout << time.count() << '\n';
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  CLI::App app("Times rnsign, and verifies what it times.", "rnsign-bench");
  SetVersionAndFooter(app,
                      "Examples:\n"
                      "  rnsign-bench engines --bits 2048 --engine cpu-mulx\n"
                      "  rnsign-bench service --batch 4096 --callers 16 --json");
  app.require_subcommand(1);
  AddCompletionsFlag(app);
  bool json = false;
  std::map<const CLI::App*, std::function<absl::StatusOr<Results>()>> runs;
  const auto add = [&](auto defaults, const char* name, const char* summary) {
    CLI::App* command = app.add_subcommand(name, summary);
    const auto benchmark = std::make_shared<decltype(defaults)>(std::move(defaults));
    AddFlags(*command, *benchmark);
    command->add_flag("--json", json, "Print JSON");
    runs[command] = [benchmark]() -> absl::StatusOr<Results> {
      RNSIGN_ASSIGN(auto measured, Run(*benchmark));
      return Results{std::move(measured)};
    };
  };
  add(EngineBenchmark(), "engines", "Each engine on one core or GPU stream, beside its peers");
  add(KernelBenchmark(), "kernels", "Each GPU engine at its fastest: whole waves, three at once");
  add(ArithmeticBenchmark(), "arithmetic",
      "Multiplication, squaring and reduction by each CPU method");
  add(ServiceBenchmark(), "service", "Rate, p50 and p99 through gRPC");
  add(LoadBenchmark(), "load", "Latency against load, and overload, in an open loop");
  add(CertificateBenchmark(), "certs", "rnsign issue beside openssl ca");
  add(Pkcs11Benchmark(), "pkcs11", "The PKCS#11 module beside gRPC and SoftHSM");
  add(GpuList(), "gpu", "The first GPU, and the engines and tensor shapes that fit it");

  std::string folder;
  CLI::App* summary = app.add_subcommand("summary", "One page about a run of device-report.sh");
  summary->add_option("folder", folder, "What it wrote")->required();

  ServiceBenchmark service;
  CLI::App* child = app.add_subcommand(kOpenSslCommand)->group("");
  child->add_option("bits", service.size)->transform(KeyBits())->required();
  child->add_option("batch", service.batch)->check(CLI::Range(1, 1 << 20))->required();
  child->add_option("seconds", service.seconds)->required();
  size_t primes = 2;
  child->add_option("primes", primes);
  if (const auto exit_status = ParseFlags(app, argc, argv)) return *exit_status;
  UseTerseLog("rnsign-bench", /*verbose=*/false);

  absl::Status status;
  if (child->parsed()) {
    status = PrintOpenSslTime(service, primes);
  } else if (summary->parsed()) {
    const auto page = Summarise(folder);
    status = page.ok() ? File::StandardOutput().Write(AsBytes(page->text)) : page.status();
    if (status.ok() && !page->passed) return kExitFailure;
  } else {
    WarnOfFlagsForAnotherServer(*app.get_subcommands().front());
    const auto results = runs.at(app.get_subcommands().front())();
    status = results.ok() ? PrintReport(app.get_subcommands().front()->get_name(), *results, json)
                          : results.status();
  }
  return ExitStatus(status);
}

}  // namespace
}  // namespace rnsign::bench

int main(int argc, char** argv) {
  rnsign::ReserveStandardStreams();
  rnsign::ForgetOpenSslBuildPaths();
  return rnsign::bench::Main(argc, argv);
}
