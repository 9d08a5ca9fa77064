#include "program/flags.h"

#include "core/log.h"

namespace rnsign {
namespace {

// Splits at spaces that are not in quotes, and expands nothing.
std::vector<std::string> WordsOf(const std::string& command) {
  const auto wrong = [](const std::string& why) {
    return CLI::ValidationError("--passphrase-command", why);
  };
  std::vector<std::string> words = CLI::detail::split_up(command);
  if (words.empty()) throw wrong("name a program");
  for (std::string& word : words) {
    if (std::ranges::count(std::array<std::string_view, 6>{"|", "<", ">", ";", "&&", "||"}, word) >
        0)
      throw wrong("no shell runs it, so for " + word + " write sh -c '...' or a script");
    if (const size_t quote = word.find_first_of("'\""); quote != 0 && quote != std::string::npos)
      throw wrong("put quotes around a whole argument, as in \"--name=a b\"");
    CLI::detail::remove_quotes(word);
  }
  return words;
}

}  // namespace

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
  // Each takes the place of the other in a configuration file.
  PassphraseCommand& command = settings.passphrase_command;
  auto* file = AddOption(app, "--passphrase-file", "FILE", settings.passphrase_file,
                         "Its first line is the key's passphrase")
                   ->each([&](const std::string&) { command.words.clear(); });
  const auto set_command = [&](const std::string& text) {
    command.words = WordsOf(text);
    command.folder.clear();
    settings.passphrase_file.clear();
  };
  app.add_option_function<std::string>("--passphrase-command", set_command,
                                       "A program and its arguments, which prints the passphrase")
      ->type_name("COMMAND")
      ->excludes(file);
  AddNumber(app, "--passphrase-timeout-seconds", command.timeout_seconds, 1,
            PassphraseCommand::kMaxSeconds, "How long that program may take (default: 10)");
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
