#include "program/flags.h"

#include "core/log.h"

namespace rnsign {

CLI::Validator OneOf(const std::vector<std::string>& choices) {
  return CLI::IsMember(choices).description("");
}

void SetVersionAndFooter(CLI::App& app, const std::string& footer) {
  app.set_version_flag("--version", app.get_name() + " " RNSIGN_VERSION);
  app.footer(footer)->get_formatter()->enable_footer_formatting(false);
}

void AddEngineFlags(CLI::App& app, SignerOptions& options) {
  const auto add = [&](const char* flag, std::string& target, const std::string& help) {
    AddOption(app, flag, "NAME", target, help)->check(OneOf(EngineChoices()));
  };
  const auto add_list = [&](const char* flag, auto parse, auto& target, const char* help) {
    const auto set = [=, &target](const std::string& text) {
      if (const absl::Status status = parse(text, target = {}); !status.ok())
        throw CLI::ValidationError(flag, std::string(status.message()));
    };
    return app.add_option_function<std::string>(flag, set, help);
  };
  add("--engine", options.engine, "The engine for all work (default: auto; see `rnsign engines`)");
  add("--latency-engine", options.latency_engine, "The engine for urgent calls alone");
  add("--small-batch-engine", options.small_batch_engine,
      absl::StrCat("The engine for calls of up to ", kSmallBatchItems, " items alone"));
  add_list("--gpus", ParseGpus, options.gpus, "all (default), none, or numbers such as 0,2")
      ->type_name("LIST");
  add_list("--tensor-shapes", AddTensorShapes, options.tensor_shapes,
           "Kernel shapes for gpu-tensor, at most one for each key size")
      ->type_name("NAME,NAME");
  AddNumber(app, "--threads", options.threads, 1, kMaxThreads,
            "CPU threads that sign (default: one per core)");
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
  AddOption(app, "--passphrase-file", "FILE", settings.passphrase_file,
            "Its first line is the key's passphrase");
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

int ExitStatus(const absl::Status& status) {
  if (!status.ok()) Log(Severity::kError, status.message());
  return status.ok() ? 0 : kExitFailure;
}

}  // namespace rnsign
