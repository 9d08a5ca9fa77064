// rnsign: the flags of each subcommand.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "cli/commands.h"
#include "core/log.h"
#include "program/completions.h"
#include "program/flags.h"

namespace rnsign::cli {
namespace {

class Program {
 public:
  Program() {
    app_.set_version_flag("--version", "rnsign " RNSIGN_VERSION);
    app_.require_subcommand(1);
    app_.get_formatter()->enable_footer_formatting(false);
    app_.footer(
        "Examples:\n"
        "  rnsign keygen key.pem\n"
        "  rnsign sign --key key.pem report.pdf\n"
        "  rnsign verify --key key.pem report.pdf\n"
        "Exit status: 0 if all succeeded, 1 if anything failed, 2 for wrong usage.");
    DefineSign();
    DefineVerify();
    DefineJwt();
    DefineIssue();
    DefineKeygen();
    DefinePubkey();
    DefineKeys();
    DefineEngines();
    DefineCompletions();
  }

  int Run(int argc, char** argv) {
    if (const auto exit_status = ParseFlags(app_, argc, argv)) return *exit_status;
    UseTerseLog("rnsign", verbose_);
    AdoptLibraryLogs();
    const absl::Status status = RunCommand();
    if (!status.ok()) Log(Severity::kError, status.message());
    return status.ok() ? 0 : kExitFailure;
  }

 private:
  absl::Status RunCommand() {
    RNSIGN_ASSIGN(source_.key_file, key_files_.Load());
    if (use_tls_) source_.client.tls = tls_;
    return actions_.at(app_.get_subcommands().front())();
  }

  CLI::App& Command(const char* name, const char* summary, const std::string& examples,
                    std::function<absl::Status()> action) {
    CLI::App* command = app_.add_subcommand(name, summary);
    command->footer("Examples:\n" + examples);
    actions_[command] = std::move(action);
    return *command;
  }

  void AddTls(CLI::App& command) {
    const auto add = [&](const char* flag, std::string& target, const char* help) {
      return command.add_option(flag, target, help)
          ->needs("--server")
          ->type_name("FILE")
          ->each([this](const std::string&) { use_tls_ = true; });
    };
    command.add_flag("--tls", use_tls_, "Use TLS; the other --tls flags imply it")
        ->needs("--server");
    add("--tls-ca", tls_.authority, "The servers' CA (default: the system's)");
    auto* certificate = add("--tls-cert", tls_.certificate, "This caller's certificate");
    certificate->needs(add("--tls-key", tls_.key, "Its key")->needs(certificate));
    add("--tls-server-name", source_.client.tls_server_name,
        "The name in the servers' certificates")
        ->type_name("NAME");
  }

  // Call it after the other flags that apply only in process.
  CLI::Option* AddKeySource(CLI::App& command) {
    key_files_.AddTo(command);
    auto* server =
        command
            .add_option("--server", source_.server, "HOST:PORT, several with commas, or unix:PATH")
            ->type_name("ADDR");
    for (const char* local : {"--passphrase-file", "--engine", "--latency-engine",
                              "--small-batch-engine", "--threads", "--gpus", "--tensor-shapes"}) {
      if (CLI::Option* option = command.get_option_no_throw(local)) server->excludes(option);
    }
    AddTls(command);
    return command
        .add_option("--key", source_.options.key, "A key file or, with --server, a key's name")
        ->type_name("KEY");
  }

  void AddKey(CLI::App& command) {
    AddKeySource(command)->required();
    command.add_option("--key-version", source_.options.key_version, "Default: the active one")
        ->needs("--server")
        ->type_name("N");
  }

  void AddSigner(CLI::App& command) {
    AddEngineFlags(command, source_.signer);
    AddKey(command);
    const auto set_retry = [this](double seconds) {
      source_.client.retry_for = std::chrono::ceil<std::chrono::milliseconds>(Seconds(seconds));
    };
    command
        .add_option_function<double>("--retry-for", set_retry,
                                     "Wait this long for a lost or busy server (default: 30)")
        ->check(CLI::Range(0.0, 86'400.0).description(""))
        ->needs("--server")
        ->type_name("SECONDS");
    command.add_flag("-v,--verbose", verbose_, "Say which engines are used");
  }

  void AddUrgent(CLI::App& command) {
    command.add_flag_callback(
        "--urgent", [this] { source_.options.priority = Priority::kLatency; },
        "Go ahead of bulk work");
  }

  void AddInputs(CLI::App& command) {
    AddAlgorithmFlag(command, source_.options.algorithm);
    auto* files =
        command.add_option("FILE", inputs_.files, "Files, or - for standard input")->type_name("");
    auto* lines =
        command.add_flag("--lines", inputs_.lines, "A message per line of standard input")
            ->excludes(files);
    command.add_flag("--hex", hex_, "The lines are hex")->needs(lines);
    command.add_flag("--digest", digest_, "The lines are hex digests")->needs(lines);
    command.parse_complete_callback([this] {
      if (!inputs_.lines && inputs_.files.empty()) throw CLI::RequiredError("FILE or --lines");
      if (hex_) inputs_.format = LineFormat::kHexMessage;
      if (digest_) inputs_.format = LineFormat::kHexDigest;
    });
  }

  void DefineSign() {
    CLI::App& command =
        Command("sign", "Sign files, or lines of standard input",
                "  rnsign sign --key key.pem a.txt b.txt      # writes a.txt.sig and b.txt.sig\n"
                "  rnsign sign --key key.pem --alg PS256 --lines < messages > signatures\n"
                "  rnsign sign --server 127.0.0.1:50051 --key tokens --lines --digest < digests",
                [this] { return Sign(source_, inputs_); });
    AddSigner(command);
    AddInputs(command);
    AddUrgent(command);
  }

  void DefineVerify() {
    CLI::App& command =
        Command("verify", "Verify signatures, with OpenSSL",
                "  rnsign verify --key public.pem a.txt       # reads a.txt.sig\n"
                "  rnsign verify --key public.pem --lines --signatures signatures < messages",
                [this] { return Verify(source_, inputs_, signatures_); });
    AddKey(command);
    AddInputs(command);
    auto* signatures =
        command.add_option("--signatures,--signature", signatures_, "Default for a file: FILE.sig")
            ->type_name("FILE");
    command.get_option("--lines")->needs(signatures);
  }

  void DefineJwt() {
    CLI::App& command = Command("jwt", "Turn JSON Lines of claims into tokens",
                                R"(  echo '{"sub": "billing"}' | rnsign jwt --key key.pem
  rnsign jwt --server 127.0.0.1:50051 --key tokens --alg PS256 < claims > tokens)",
                                [this] { return MakeTokens(source_); });
    AddSigner(command);
    AddAlgorithmFlag(command, source_.options.algorithm);
    AddUrgent(command);
  }

  void DefineIssue() {
    CLI::App& command = Command(
        "issue", "Issue certificates in bulk; run it again to finish a job that was stopped",
        "  rnsign issue --key ca.key --ca-cert ca.crt --out fleet.pem requests/\n"
        "  rnsign issue --server 127.0.0.1:50051 --key ca --ca-cert ca.crt --out-dir certs *.csr\n"
        "  rnsign issue --key new.key --ca-cert new.crt --renew --old-ca-cert old.crt --out "
        "new.pem old.pem",
        [this] { return Issue(source_, issue_); });
    AddSigner(command);
    AddAlgorithmFlag(command, source_.options.algorithm);
    issue::JobOptions& job = issue_.job;
    const auto add_path = [&](const char* flag, auto& target, const char* help) {
      return command.add_option(flag, target, help)->type_name("FILE");
    };
    command.add_option("CSR", job.inputs, "Files, folders, or - for standard input")->type_name("");
    add_path("--ca-cert", job.ca_certificate, "The CA's certificate, and any above it")->required();
    auto* out = add_path("--out", job.output, "Write all certificates here, in order");
    auto* out_dir =
        add_path("--out-dir", job.output, "Write a file for each")->type_name("DIR")->excludes(out);
    add_path("--manifest", job.manifest, "Default: the output's name with .manifest.jsonl");
    command.add_flag("--chain", job.chain, "Follow each certificate with those of --ca-cert");
    command
        .add_option("--profile", issue_.profile,
                    "server, client, server-client, or one of the file's")
        ->capture_default_str()
        ->type_name("NAME");
    add_path("--profile-file", issue_.profile_file, "More profiles, in TOML")->needs("--profile");
    command
        .add_option("--days", issue_.days, "Default: the profile's, which is 365 unless it says")
        ->check(CLI::Range(size_t{1}, issue::kMaxDays).description(""))
        ->type_name("N");
    auto* renew = command.add_flag("--renew", "The inputs are certificates, to issue again");
    renew->needs(
        add_path("--old-ca-cert", job.old_ca_certificate, "The CA that issued them")->needs(renew));
    command.add_flag("--dry-run", job.dry_run, "Print what would happen; sign and write nothing");
    command.parse_complete_callback([&job, out_dir] {
      job.folder = out_dir->count() > 0;
      if (job.output.empty() && !job.dry_run) throw CLI::RequiredError("--out or --out-dir");
      if (job.inputs.empty() && isatty(STDIN_FILENO) != 0) throw CLI::RequiredError("CSR");
      if (job.inputs.empty()) job.inputs = {"-"};
    });
  }

  void DefineKeygen() {
    CLI::App& command = Command("keygen", "Make a key file; never overwrites one",
                                "  rnsign keygen key.pem\n"
                                "  rnsign keygen --bits 3072 --passphrase-file secret keys/ca.pem",
                                [this] { return GenerateKey(path_, bits_, source_.key_file); });
    command.add_option("FILE,-o,--out", path_, "Where to write it, with mode 0600")
        ->required()
        ->type_name("FILE");
    command.add_option("--bits", bits_, "The length of the modulus")
        ->capture_default_str()
        ->type_name("N");
    key_files_.AddTo(command);
  }

  void DefinePubkey() {
    CLI::App& command = Command(
        "pubkey", "Print a public key as PEM, or as a JWK Set",
        "  rnsign pubkey --key key.pem > public.pem\n"
        "  rnsign pubkey --server 127.0.0.1:50051 --key tokens --jwks > jwks.json",
        [this] {
          const bool labelled = app_.get_subcommand("pubkey")->count("--alg") > 0;
          return json_ ? PrintJwks(source_, labelled ? std::optional(source_.options.algorithm)
                                                     : std::nullopt)
                       : PrintPublicKey(source_);
        });
    AddKey(command);
    command.add_flag("--jwks", json_, "Print a JWK Set; of a server's key, with every version");
    AddAlgorithmFlag(command, source_.options.algorithm);
    command.get_option("--alg")
        ->needs("--jwks")
        ->excludes("--server")
        ->description("Label the JWK with this algorithm");
  }

  void DefineKeys() {
    CLI::App& command = Command("keys", "List the keys of a server, a folder or a file",
                                "  rnsign keys --server 127.0.0.1:50051\n"
                                "  rnsign keys --keys keys --json",
                                [this] { return PrintKeys(source_, path_, json_); });
    AddKeySource(command)->excludes("--server")->description("A key file");
    command.add_option("--keys", path_, "A key folder, as rnsignd reads it")
        ->excludes("--server", "--key")
        ->type_name("DIR");
    command.add_flag("--json", json_, "Print JSON");
    command.parse_complete_callback([this] {
      if (source_.server.empty() && source_.options.key.empty() && path_.empty()) {
        throw CLI::RequiredError("--server, --keys or --key");
      }
    });
  }

  void DefineEngines() {
    Command("engines", "List the engines, and why any cannot run here", "  rnsign engines --json",
            [this] { return PrintEngines(json_); })
        .add_flag("--json", json_, "Print JSON");
  }

  void DefineCompletions() {
    Command("completions", "Print a script that completes commands and flags",
            "  source <(rnsign completions bash)",
            [this] { return Print(Completions(app_, shell_)); })
        .add_option("SHELL", shell_, "bash, zsh or fish")
        ->check(ShellName())
        ->required()
        ->type_name("");
  }

  CLI::App app_{"Makes RSA signatures in bulk, in this process or through rnsignd.", "rnsign"};
  std::map<const CLI::App*, std::function<absl::Status()>> actions_;
  KeySource source_;
  KeyFileFlags key_files_;
  Inputs inputs_;
  IssueFlags issue_;
  TlsFiles tls_;
  std::string path_, signatures_, shell_;
  size_t bits_ = 2048;
  bool hex_ = false, digest_ = false, json_ = false, verbose_ = false, use_tls_ = false;
};

}  // namespace
}  // namespace rnsign::cli

int main(int argc, char** argv) {
  rnsign::HardenProcess();
  // A closed pipe or a size limit is then an error from `write`, which we report.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const int status = rnsign::cli::Program().Run(argc, argv);
  if (!rnsign::cli::GpuIsStillStarting()) return status;
  std::fflush(nullptr);
  std::_Exit(status);
}
