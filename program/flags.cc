#include "program/flags.h"

namespace rnsign {

void AddEngineFlags(CLI::App& app, SignerOptions& options) {
  const auto add = [&](const char* flag, std::string& target, const std::string& help) {
    app.add_option(flag, target, help)
        ->check(CLI::IsMember(EngineChoices()).description(""))
        ->type_name("NAME");
  };
  add("--engine", options.engine, "The engine for all work (default: auto; see `rnsign engines`)");
  add("--latency-engine", options.latency_engine, "The engine for urgent calls alone");
  add("--small-batch-engine", options.small_batch_engine,
      absl::StrCat("The engine for calls of up to ", kSmallBatchItems, " items alone"));
  const auto set_gpus = [&options](const std::string& text) {
    if (const absl::Status status = ParseGpus(text, options.gpus); !status.ok())
      throw CLI::ValidationError("--gpus", std::string(status.message()));
  };
  app.add_option_function<std::string>("--gpus", set_gpus,
                                       "all (default), none, or numbers such as 0,2")
      ->type_name("LIST");
  const auto set_shapes = [&options](const std::string& text) {
    options.tensor_shapes.clear();
    if (const absl::Status status = AddTensorShapes(text, options.tensor_shapes); !status.ok())
      throw CLI::ValidationError("--tensor-shapes", std::string(status.message()));
  };
  app.add_option_function<std::string>(
         "--tensor-shapes", set_shapes,
         "Kernel shapes for gpu-tensor, at most one for each key size")
      ->type_name("NAME,NAME");
  app.add_option("--threads", options.threads, "CPU threads that sign (default: one per core)")
      ->check(CLI::Range(size_t{1}, kMaxThreads).description(""))
      ->type_name("N");
}

void AddAlgorithmFlag(CLI::App& app, Algorithm& target) {
  std::map<std::string, Algorithm> by_name;
  for (const AlgorithmInfo& info : kAlgorithms) by_name.emplace(info.name, info.algorithm);
  const auto set = [&target, by_name](const std::string& name) { target = by_name.at(name); };
  app.add_option_function<std::string>("--alg", set,
                                       "RS256 (default), RS384, RS512, PS256, PS384 or PS512")
      ->transform(CLI::IsMember(by_name, CLI::ignore_case).description(""))
      ->type_name("ALG");
}

void AddKeyFileFlags(CLI::App& app, KeyFileSettings& settings) {
  app.add_option("--passphrase-file", settings.passphrase_file,
                 "Its first line is the key's passphrase")
      ->type_name("FILE");
  app.add_flag("--allow-weak-keys", settings.allow_weak_keys, "Accept keys of 1023 to 2046 bits");
}

std::optional<int> ParseFlags(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  }
}

}  // namespace rnsign
