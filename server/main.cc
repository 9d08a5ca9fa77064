// rnsignd: its flags.
#include <iostream>

#include "program/completions.h"
#include "program/logging.h"
#include "server/daemon.h"

namespace rnsign::server {
namespace {

// The flags change `config`, and leave the rest of it as it is.
class Flags {
 public:
  explicit Flags(Config base = {}) : config(std::move(base)) {
    ServerOptions& server = config.server;
    app.set_version_flag("--version", "rnsignd " RNSIGN_VERSION);
    Add("--keys", config.key_folder, "DIR", "The key folder: NAME.pem, or NAME/VERSION.pem");
    Add("--config", config_file, "FILE",
        "Settings, key policies and grants, in TOML; flags override it");
    CLI::Option* check = app.add_flag("--check-config", check_only,
                                      "Load the settings, keys and certificates, and exit");
    app.add_flag("--skip-engines", skip_engines,
                 "With --check-config: do not try the named engines, GPUs and shapes")
        ->needs(check);
    Add("--listen", server.listen, "ADDR", "HOST:PORT or unix:PATH")->capture_default_str();
    Add("--metrics-listen", server.metrics_listen, "ADDR", "Serve Prometheus metrics here");
    Add("--health-listen", server.health_listen, "ADDR", "Also serve health here, without TLS");
    Add("--tls-cert", server.tls.certificate, "FILE", "The server's certificate chain");
    Add("--tls-key", server.tls.key, "FILE", "Its key");
    Add("--tls-client-ca", server.tls.authority, "FILE",
        "Require client certificates from these CAs");
    app.add_flag("--insecure", server.insecure,
                 "Listen beyond loopback without client certificates and grants");
    Add("--audit-log", server.audit_log, "FILE", "Append a line of JSON for each request to sign");
    Add("--log-format", config.log_format, "FORMAT", "text (default) or json")
        ->check(CLI::IsMember({"text", "json"}).description(""));
    AddNumber("--grace-seconds", server.grace_seconds, 0, kMaxSeconds,
              "How long open calls may take after SIGTERM");
    AddNumber("--max-age-seconds", server.max_age_seconds, 0, kMaxSeconds,
              "When connections and streams are renewed; 0 for never");
    AddNumber("--max-queue", config.signer.max_queue, 1, kMaxQueue,
              "Refuse calls beyond this many signatures");
    Add("--on-gpu-loss", server.on_gpu_loss, "ACTION",
        "When a GPU needs a new process: continue (default), fail-liveness or exit")
        ->check(CLI::IsMember(GpuLossChoices()).description(""));
    AddEngineFlags(app, config.signer);
    AddKeyFileFlags(app, config.key_files);
    AddCompletionsFlag(app);
    app.get_formatter()->enable_footer_formatting(false);
    app.footer(
        "Examples:\n  rnsign keygen keys/tokens.pem\n  rnsignd --keys keys\n  rnsignd --config "
        "rnsignd.toml --check-config\n"
        "SIGHUP reloads keys and grants. SIGTERM finishes open calls, and stops.");
  }

  CLI::App app{"Serves RSA signatures over gRPC.", "rnsignd"};
  Config config;
  std::string config_file;
  bool check_only = false;
  bool skip_engines = false;

 private:
  CLI::Option* Add(const char* flag, std::string& target, const char* type, const char* help) {
    return app.add_option(flag, target, help)->type_name(type);
  }

  void AddNumber(const char* flag, size_t& target, size_t least, size_t most, const char* help) {
    app.add_option(flag, target, help)
        ->check(CLI::Range(least, most).description(""))
        ->capture_default_str()
        ->type_name("N");
  }
};

Config WithoutEngineChoices(Config config) {
  config.signer = {.max_queue = config.signer.max_queue};
  return config;
}

int Main(int argc, char** argv) {
  Flags flags;
  flags.app.parse_complete_callback([&] {
    if (flags.config.key_folder.empty() && flags.config_file.empty())
      throw CLI::RequiredError("--keys or --config");
  });
  if (const auto exit_status = ParseFlags(flags.app, argc, argv)) return *exit_status;

  const auto read = [&]() -> absl::StatusOr<Config> {
    if (flags.config_file.empty()) return flags.config;
    RNSIGN_ASSIGN(Config file, LoadConfig(flags.config_file));
    Flags over_file(std::move(file));
    over_file.app.parse(argc, argv);
    if (over_file.config.key_folder.empty())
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
  if (!status.ok()) Log(Severity::kError, status.message());
  if (status.ok() && flags.check_only) std::cout << "the configuration is valid\n";
  return status.ok() ? 0 : kExitFailure;
}

}  // namespace
}  // namespace rnsign::server

int main(int argc, char** argv) {
  rnsign::HardenProcess();
  return rnsign::server::Main(argc, argv);
}
