#include "client/agent/agent.h"

#include <sys/resource.h>

#include "cli/local_keys.h"
#include "cli/signals.h"
#include "core/log.h"
#include "core/text.h"
#include "program/limited_log.h"
#include "signer/signer.h"

namespace rnsign::cli {
namespace {

struct AgentFlags {
  KeySource source;
  FolderFlags folder;
  agent::AgentOptions options;
};

// Takes as many descriptors as the process may have, and keeps some for gRPC and for key files.
size_t ConnectionsThatFit(size_t wanted) {
  constexpr rlim_t kSpare = 64;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  return std::min<size_t>(wanted, files.rlim_cur - std::min(kSpare, files.rlim_cur / 2));
}

// A module may give up before the agent does, and then this is all that tells why.
void WarnOfLostServer(const absl::Status& failure) {
  static LimitedLog log(std::chrono::seconds(1));
  log.Warn("lost", Clock().Now(), [&] { return absl::StrCat("waiting for ", failure.message()); });
}

absl::Status LoadKeys(const CLI::App& command, const AgentFlags& flags, Signer& signer) {
  RNSIGN_ASSIGN(LocalKeys keys, LocalKeys::Read(command, flags.source, flags.folder));
  return signer.SetKeySet(std::move(keys.set), keys.policies);
}

// Gives an error if it cannot start. Otherwise it ends the process when it is told to stop, as a
// query to a server that is away could keep it waiting.
absl::Status RunAgent(const CLI::App& command, AgentFlags flags) {
  Signals::CatchReload();
  KeySource& source = flags.source;
  source.client_options.on_retry = WarnOfLostServer;
  std::shared_ptr<Signer> signer;  // Null with a server.
  if (source.server.empty()) {
    RNSIGN_ASSIGN(signer, Signer::Create(source.signer_options));
    RNSIGN_TRY(LoadKeys(command, flags, *signer));
  }
  if (!flags.folder.config_file.empty())
    Log(Severity::kWarning,
        "the keys are in this process, so no grant, quota or audit log applies");
  RNSIGN_ASSIGN(const auto client, signer ? Client::InProcess(signer) : source.Connect());

  agent::AgentOptions& options = flags.options;
  options.priority = source.options.priority;
  options.max_connections = ConnectionsThatFit(options.max_connections);
  RNSIGN_ASSIGN(const size_t keys, options.catalog.CountPrivateKeys(*client));
  Signals::CatchStop();
  RNSIGN_ASSIGN(const auto agent, agent::Agent::Start(*client, options));
  Log(Severity::kInfo, "listening on ", Quote(options.socket.path), ", with ", keys,
      keys == 1 ? " key" : " keys");

  while (Signals::AwaitReload()) {
    const absl::Status status = signer ? LoadKeys(command, flags, *signer) : absl::OkStatus();
    agent->KeysHaveChanged();
    if (status.ok()) {
      Log(Severity::kInfo, signer ? "reloaded" : "nothing to reload: the keys are the server's");
    } else {
      Log(Severity::kError, "reload failed, and the keys are as they were: ", status.message());
    }
  }
  agent->Stop();
  if (signer) signer->Close();
  Log(Severity::kInfo, "stopped");
  std::quick_exit(EXIT_SUCCESS);
}

// With a server, each --key is a name to offer. Without one, it is a file.
void CheckKeyFlags(const CLI::App& command, AgentFlags& flags) {
  const std::vector<std::string>& keys = command.get_option("--key")->results();
  agent::Catalog& catalog = flags.options.catalog;
  if (!flags.source.server.empty()) {
    catalog.names = {keys.begin(), keys.end()};
    catalog.version = flags.source.options.key_version;
    if (catalog.version != 0 && keys.size() != 1)
      throw CLI::ValidationError("--key-version", "it needs exactly one --key");
  } else if (keys.size() > 1) {
    throw CLI::ValidationError("--key", "put several key files in a folder, and pass --keys");
  } else if (keys.empty() && !flags.folder.is_given()) {
    throw CLI::RequiredError("--server, --keys or --key");
  }
}

}  // namespace

Action DefineAgent(CLI::App& command) {
  SetHelp(command, "Serve keys to the PKCS#11 module, over a Unix socket",
          "  rnsign agent --socket /run/rnsign/agent.sock --server 127.0.0.1:50051\n"
          "  rnsign agent --socket $PWD/agent.sock --keys keys\n"
          "  RNSIGN_AGENT=$PWD/agent.sock pkcs11-tool --module librnsign-pkcs11.so --list-objects\n"
          "SIGHUP reloads keys that are in this process. SIGTERM stops it.");
  const auto flags = std::make_shared<AgentFlags>();
  agent::AgentOptions& options = flags->options;
  AddOption(command, "--socket", "PATH", options.socket.path,
            "Where to listen; whoever can open it can sign")
      ->required();
  AddOption(command, "--group", "NAME", options.socket.group,
            "Let this group open it too (default: only its owner)");
  flags->source.AddServingFlags(command);
  command.get_option("--key")->required(false)->take_all()->description(
      "A key file or, with --server, a key to offer (default: all); may be repeated");
  flags->folder.Add(command);
  for (const char* flag : {"--keys", "--config"})
    command.get_option(flag)->excludes("--server", "--key");
  command
      .add_flag("--all-versions", options.catalog.has_all_versions,
                "Also offer each version that signs, with the label NAME/VERSION")
      ->excludes("--key-version");
  flags->source.AddUrgentFlag(command);
  command.parse_complete_callback([=, &command] { CheckKeyFlags(command, *flags); });
  return [=, &command] { return RunAgent(command, *flags); };
}

}  // namespace rnsign::cli
