#include "cli/key_source.h"

#include "client/environment.h"
#include "client/same_key.h"
#include "core/log.h"
#include "core/regular_file.h"
#include "core/text.h"
#include "signer/folder/layout.h"
#include "signer/signer.h"

namespace rnsign::cli {
namespace {

// A closed signer that would wait for its GPU if it were destroyed, and so never is.
const std::shared_ptr<Signer>* abandoned_signer = nullptr;

bool LooksLikeFile(const std::string& key) {
  return key.find('/') != std::string::npos || HasKeyExtension(key);
}

}  // namespace

bool GpuIsStillStarting() { return abandoned_signer != nullptr; }

void WarnIfNotForVerifying(const PublicKey& key, std::span<const Algorithm> algorithms) {
  for (const std::string& objection : key.labels().Objections(KeyOperation::kVerify, algorithms))
    Log(Severity::kWarning, "the key file: ", objection);
}

CLI::Option* KeySource::AddLocationFlags(CLI::App& command) {
  AddKeyFileFlags(command, key_file);
  auto* remote = AddOption(command, "--server", "ADDR", server,
                           "HOST:PORT, several with commas, or unix:PATH");
  // CLI11 passes over a variable that fails its check.
  remote->envname(kServerVariable)->check([this, &command, remote](const std::string&) {
    return remote->count() == 0 && MeansKeyFile(command) ? "a key file is meant" : "";
  });
  for (const char* local :
       {"--passphrase-file", "--passphrase-command", "--passphrase-timeout-seconds", "--engine",
        "--latency-engine", "--small-batch-engine", "--threads", "--gpus", "--tensor-shapes"}) {
    if (CLI::Option* option = command.get_option_no_throw(local)) remote->excludes(option);
  }

  const auto add = [&](const char* flag, std::string& target, const char* help) {
    return AddOption(command, flag, "FILE", target, help)
        ->needs("--server")
        ->each([this](const std::string&) { use_tls = true; });
  };
  command.add_flag("--tls", use_tls, "Use TLS; the other --tls flags imply it")->needs("--server");
  add("--tls-ca", tls.authority, "The servers' CA (default: the system's)");
  auto* certificate = add("--tls-cert", tls.certificate, "This caller's certificate");
  certificate->needs(add("--tls-key", tls.key, "Its key")->needs(certificate));
  add("--tls-server-name", client_options.tls_server_name, "The name in the servers' certificates")
      ->type_name("NAME");
  command
      .add_flag("--no-tls", ignores_tls_variables,
                "Use no TLS, whatever the RNSIGN_TLS variables say")
      ->needs("--server")
      ->excludes("--tls", "--tls-ca", "--tls-cert", "--tls-server-name");
  return AddOption(command, "--key", "KEY", options.key,
                   "A key file or, with --server, a key's name");
}

// A command that works without RNSIGN_SERVER does the same with it.
bool KeySource::MeansKeyFile(const CLI::App& command) {
  const auto is_given = [](const CLI::Option* option) { return option->count() > 0; };
  if (std::ranges::any_of(command.get_option("--server")->get_excludes(), is_given)) return true;
  const CLI::Option* key = command.get_option("--key");
  if (!is_given(key)) return false;
  const std::string& text = key->results().back();
  if (LooksLikeFile(text)) return true;
  const absl::StatusOr<SecretBytes> file = ReadRegularFile(text);
  is_ambiguous_ = file.ok() && ParsePublicKey(*file, {.allow_weak_keys = true}).ok();
  return is_ambiguous_;
}

absl::StatusOr<KeyFileOptions> KeySource::PrepareForKeyFile() const {
  if (!LooksLikeFile(options.key) && !IsThere(options.key)) {
    return absl::NotFoundError(
        absl::StrCat("cannot open ", Quote(options.key),
                     ": No such file or directory; for a key on a server, pass --server or set ",
                     kServerVariable));
  }
  if (is_ambiguous_) {
    Log(Severity::kWarning, "using the key file ", Quote(options.key), " in this folder, and not ",
        kServerVariable, "; say which with --server, or with ./ before the file's name");
  }
  return key_file.Load();
}

void KeySource::AddKeyFlags(CLI::App& command) {
  AddLocationFlags(command)->required();
  AddOption(command, "--key-version", "N", options.key_version, "Default: the active one")
      ->needs("--server");
}

void KeySource::AddSignerFlags(CLI::App& command) {
  AddServingFlags(command);
  command.add_flag("-v,--verbose", "Say which engines are used");
  AddAlgorithmFlag(command, options.algorithm);
}

void KeySource::AddServingFlags(CLI::App& command) {
  AddEngineFlags(command, signer_options);
  AddKeyFlags(command);
  const auto set_retry = [this](double seconds) {
    client_options.retry_for = std::chrono::ceil<std::chrono::milliseconds>(Seconds(seconds));
  };
  command
      .add_option_function<double>("--retry-for", set_retry,
                                   "Wait this long for a lost or full server (default: 30)")
      ->check(CLI::Range(0.0, 86'400.0).description(""))
      ->needs("--server")
      ->type_name("SECONDS");
}

void KeySource::AddUrgentFlag(CLI::App& command) {
  command.add_flag_callback(
      "--urgent", [this] { options.priority = Priority::kLatency; }, "Go ahead of bulk work");
}

absl::StatusOr<std::unique_ptr<Client>> KeySource::Connect() const {
  ClientOptions setup = client_options;
  if (use_tls) setup.tls = tls;
  setup.tls_from_environment = false;  // Here each variable stands in for its own flag.
  if (!ignores_tls_variables) RNSIGN_TRY(AddTlsFromEnvironment(setup));
  return Client::Connect(server, setup);
}

absl::StatusOr<PublicKeyInfo> KeySource::AskServer() const {
  RNSIGN_ASSIGN(const auto client, Connect());
  return client->GetPublicKey(options.key, options.key_version);
}

absl::StatusOr<PublicKey> KeySource::FetchPublicKey() const {
  if (server.empty()) {
    RNSIGN_ASSIGN(const KeyFileOptions opening, PrepareForKeyFile());
    return LoadPublicKey(options.key, opening);
  }
  RNSIGN_ASSIGN(const PublicKeyInfo key, AskServer());
  return ParsePublicKey(AsBytes(key.pem), {.allow_weak_keys = true});  // The operator chose.
}

absl::Status KeySource::WithSigner(
    absl::FunctionRef<absl::Status(Client&, const SignOptions&)> use,
    const std::function<absl::Status(const PublicKey&)>& inspect) const {
  SignOptions signing = options;
  if (!server.empty()) {
    RNSIGN_ASSIGN(const auto client, Connect());
    // A wrong address or name fails here, before any input is read.
    RNSIGN_ASSIGN(const PublicKeyInfo key, client->GetPublicKey(signing.key, signing.key_version));
    RNSIGN_TRY(HoldToKeyOf(key, signing));
    return use(*client, signing);
  }

  RNSIGN_ASSIGN(const KeyFileOptions opening, PrepareForKeyFile());
  RNSIGN_ASSIGN(PrivateKey key, LoadPrivateKey(signing.key, opening));
  RNSIGN_TRY(key.public_key().Allows(signing.algorithm));
  if (inspect) RNSIGN_TRY(inspect(key.public_key()));
  SignerOptions setup = signer_options;
  setup.measure_at_load = false;
  RNSIGN_ASSIGN(const std::shared_ptr<Signer> signer, Signer::Create(setup));
  signing.key = std::filesystem::path(signing.key).filename();
  if (!IsPrintable(signing.key)) signing.key = "key";
  RNSIGN_TRY(signer->AddKey(signing.key, 1, std::move(key)));

  const absl::Status status = use(*Client::InProcess(signer), signing);
  for (const EngineReport& engine : signer->Engines()) {
    if (engine.signatures > 0)
      Log(Severity::kInfo, engine.Label(), " made ", engine.signatures, " signatures");
  }
  if (!signer->Close()) abandoned_signer = new std::shared_ptr(signer);
  return status;
}

}  // namespace rnsign::cli
