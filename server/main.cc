// rnsignd: serves a folder of keys until SIGINT or SIGTERM.
#include <csignal>

#include "core/text.h"
#include "server/listen_address.h"
#include "server/server.h"
#include "signer/flags.h"
#include "signer/key_folder.h"
#include "core/log.h"

namespace rnsign::server {
namespace {

constexpr std::chrono::seconds kGrace(10);

struct Flags {
  std::string keys;
  std::string listen = "127.0.0.1:50051";
  KeyFileFlags key_files;
  SignerOptions signer;
};

absl::Status LoadKeys(const Flags& flags, Signer& signer) {
  RNSIGN_ASSIGN(const KeyFileOptions options, flags.key_files.Load());
  RNSIGN_ASSIGN(auto keys, LoadKeyFolder(flags.keys, options));
  for (auto& [name, version, key] : keys) {
    const size_t bits = key.public_key().bits();
    RNSIGN_TRY(signer.AddKey(name, version, std::move(key)));
    Log(Severity::kInfo, "loaded key ", Quote(name), " version ", version, ", ", bits, " bits");
  }
  return absl::OkStatus();
}

absl::Status Serve(const Flags& flags) {
  // Blocked before any thread starts, so that only `sigwait` sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  RNSIGN_TRY(CheckListenAddress(flags.listen));
  RNSIGN_ASSIGN(const auto signer, Signer::Create(flags.signer));
  RNSIGN_TRY(LoadKeys(flags, *signer));
  RNSIGN_ASSIGN(const auto server, Server::Start(*signer, flags.listen));
  Log(Severity::kInfo, "listening on ", server->address());

  int signal = 0;
  sigwait(&stop_signals, &signal);
  Log(Severity::kInfo, "stopping");
  server->Shutdown(kGrace);
  for (const EngineReport& engine : signer->Engines()) {
    if (engine.signatures + engine.failed_checks == 0) continue;
    Log(Severity::kInfo, engine.Label(), " made ", engine.signatures, " signatures, with ",
        engine.failed_checks, " failed checks");
  }
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  Flags flags;
  CLI::App app("Serves RSA signatures over gRPC.", "rnsignd");
  app.set_version_flag("--version", "rnsignd " RNSIGN_VERSION);
  app.add_option("--keys", flags.keys, "The key folder: NAME.pem, or NAME/VERSION.pem")
      ->required()
      ->type_name("DIR");
  app.add_option("--listen", flags.listen, "A loopback HOST:PORT, or unix:PATH")
      ->capture_default_str()
      ->type_name("ADDR");
  AddEngineFlags(app, flags.signer);
  app.add_option("--max-queue", flags.signer.max_queue, "Refuse calls beyond this many signatures")
      ->check(CLI::Range(size_t{1}, size_t{1} << 30).description(""))
      ->capture_default_str()
      ->type_name("SIGNATURES");
  flags.key_files.AddTo(app);
  app.get_formatter()->enable_footer_formatting(false);
  app.footer("Example:\n  rnsign keygen keys/tokens.pem\n  rnsignd --keys keys");
  if (const auto exit_status = ParseFlags(app, argc, argv)) return *exit_status;

  const absl::Status status = Serve(flags);
  if (!status.ok()) Log(Severity::kError, status.message());
  return status.ok() ? 0 : kExitFailure;
}

}  // namespace
}  // namespace rnsign::server

int main(int argc, char** argv) {
  rnsign::HardenProcess();
  return rnsign::server::Main(argc, argv);
}
