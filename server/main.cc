// rnsignd: its flags.
#include <csignal>
#include <iostream>

#include "core/openssl_paths.h"
#include "program/completions.h"
#include "program/logging.h"
#include "program/queued_log.h"
#include "server/daemon.h"

namespace rnsign::server {
namespace {

// The flags change `config`, and leave the rest of it as it is.
class Flags {
 public:
  explicit Flags(Config base = {}) : config(std::move(base)) {
    ServerOptions& server = config.server;
    SetVersionAndFooter(
        app,
        "Examples:\n  rnsign keygen keys/tokens.pem\n  rnsignd --keys keys\n  rnsignd --config "
        "rnsignd.toml --check-config\n"
        "SIGHUP reloads keys and grants. SIGTERM finishes open calls, and stops.");
    AddOption(app, "--keys", "DIR", config.keys.folder,
              "The key folder: NAME.pem, or NAME/VERSION.pem");
    AddOption(app, "--config", "FILE", config_file,
              "Settings, key policies and grants, in TOML; flags override it");
    CLI::Option* check = app.add_flag("--check-config", check_only,
                                      "Load the settings, keys and certificates, and exit");
    app.add_flag("--skip-engines", skip_engines,
                 "With --check-config: do not try the named engines, GPUs and shapes")
        ->needs(check);
    AddOption(app, "--listen", "ADDR", server.listen, "HOST:PORT or unix:PATH")
        ->capture_default_str();
    AddOption(app, "--metrics-listen", "ADDR", server.metrics_listen,
              "Serve Prometheus metrics here");
    AddOption(app, "--jwks-listen", "ADDR", server.jwks_listen,
              "Serve the JWK Sets of published keys here, over HTTP");
    AddOption(app, "--health-listen", "ADDR", server.health_listen,
              "Also serve health here, without TLS");
    AddOption(app, "--tls-cert", "FILE", server.tls.certificate, "The server's certificate chain");
    AddOption(app, "--tls-key", "FILE", server.tls.key, "Its key");
    AddOption(app, "--tls-client-ca", "FILE", server.tls.authority,
              "Require client certificates from these CAs");
    app.add_flag("--insecure", server.insecure,
                 "Listen beyond loopback without client certificates and grants");
    AddOption(app, "--audit-log", "FILE", server.audit_log,
              "Append a line of JSON for each request to sign");
    AddOption(app, "--log-format", "FORMAT", config.log_format, "text (default) or json")
        ->check(OneOf({"text", "json"}));
    AddNumber(app, "--grace-seconds", server.grace_seconds, 0, kMaxSeconds,
              "How long open calls may take after SIGTERM")
        ->capture_default_str();
    AddNumber(app, "--reload-seconds", config.keys.reload_seconds, 0, kMaxSeconds,
              "Look this often for changed keys and grants, and reload; 0 for never")
        ->capture_default_str();
    AddNumber(app, "--max-age-seconds", server.max_age_seconds, 0, kMaxSeconds,
              "When connections and streams are renewed; 0 for never")
        ->capture_default_str();
    AddNumber(app, "--max-queue", config.signer.max_queue, 1, kMaxQueue,
              "Refuse calls beyond this many signatures")
        ->capture_default_str();
    AddOption(app, "--on-gpu-loss", "ACTION", server.on_gpu_loss,
              "When a GPU needs a new process: continue (default), fail-liveness or exit")
        ->check(OneOf(GpuLossChoices()));
    AddEngineFlags(app, config.signer);
    AddKeyFileFlags(app, config.keys.files);
    AddCompletionsFlag(app);
  }

  CLI::App app{"Serves RSA signatures over gRPC.", "rnsignd"};
  Config config;
  std::string config_file;
  bool check_only = false;
  bool skip_engines = false;
};

Config WithoutEngineChoices(Config config) {
  config.signer = {.max_queue = config.signer.max_queue};
  return config;
}

int Main(int argc, char** argv) {
  Flags flags;
  flags.app.parse_complete_callback([&] {
    if (flags.config.keys.folder.empty() && flags.config_file.empty())
      throw CLI::RequiredError("--keys or --config");
  });
  if (const auto exit_status = ParseFlags(flags.app, argc, argv)) return *exit_status;
  if (!flags.check_only) UseQueuedLog();

  const auto read = [&]() -> absl::StatusOr<Config> {
    if (flags.config_file.empty()) return flags.config;
    RNSIGN_ASSIGN(Config file, LoadConfig(flags.config_file));
    Flags over_file(std::move(file));
    over_file.app.parse(argc, argv);
    if (over_file.config.keys.folder.empty())
      return Invalid("there is no key folder; set key_folder, or pass --keys");
    return over_file.config;
  };
  const absl::StatusOr<Config> config = read();
  if (config.value_or(flags.config).log_format == "json") UseJsonLog();
  AdoptLibraryLogs();
  absl::Status status = config.status();
  if (status.ok()) {
    status = flags.check_only ? Check(flags.skip_engines ? WithoutEngineChoices(*config) : *config)
                              : Serve(*config, read);
  }
  if (status.ok() && flags.check_only) std::cout << "the configuration is valid\n";
  return ExitStatus(status);
}

}  // namespace
}  // namespace rnsign::server

int main(int argc, char** argv) {
  rnsign::HardenProcess();
  rnsign::ReserveStandardStreams();
  rnsign::ForgetOpenSslBuildPaths();
  // Until the server takes them over. A container's first process would ignore them.
  for (const int number : {SIGINT, SIGTERM})
    std::signal(number, [](int received) { std::_Exit(128 + received); });
  std::signal(SIGHUP, [](int /*received*/) {});  // The files are about to be read anyway.
  const int status = rnsign::server::Main(argc, argv);
  // An ordinary exit would wait for standard error, which may be a full pipe.
  std::cout.flush();
  std::quick_exit(status);
}
