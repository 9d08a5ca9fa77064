// rnsign: finds the command, and runs it.
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "cli/key_source.h"
#include "core/openssl_paths.h"
#include "program/logging.h"
#include "program/queued_log.h"

namespace rnsign::cli {
namespace {

int Main(int argc, char** argv) {
  CLI::App app("Makes RSA signatures in bulk, in this process or through rnsignd.", "rnsign");
  app.require_subcommand(1);
  SetVersionAndFooter(app,
                      "Examples:\n"
                      "  rnsign keygen key.pem\n"
                      "  rnsign sign --key key.pem report.pdf\n"
                      "  rnsign verify --key key.pem report.pdf\n"
                      "Exit status: 0 if all succeeded, 1 if anything failed, 2 for wrong usage.");
  std::map<const CLI::App*, Action> actions;
  for (const auto& [name, define] : {std::pair("sign", &DefineSign),
                                     {"verify", DefineVerify},
                                     {"jwt", DefineJwt},
                                     {"ca", DefineCa},
                                     {"issue", DefineIssue},
                                     {"certs", DefineCerts},
                                     {"revoke", DefineRevoke},
                                     {"crl", DefineCrl},
                                     {"ocsp", DefineOcsp},
                                     {"agent", DefineAgent},
                                     {"keygen", DefineKeygen},
                                     {"rotate", DefineRotate},
                                     {"retire", DefineRetire},
                                     {"pubkey", DefinePubkey},
                                     {"keys", DefineKeys},
                                     {"engines", DefineEngines},
                                     {"completions", DefineCompletions}}) {
    CLI::App* command = app.add_subcommand(name);
    actions[command] = define(*command);
  }
  if (const auto exit_status = ParseFlags(app, argc, argv)) return *exit_status;

  const CLI::App* command = app.get_subcommands().front();
  const CLI::App* innermost =
      command->get_subcommands().empty() ? command : command->get_subcommands().front();
  const CLI::Option* verbose = innermost->get_option_no_throw("--verbose");
  if (command->get_name() == "agent") {
    UseQueuedLog();
  } else {
    UseTerseLog("rnsign", verbose != nullptr && verbose->as<bool>());
  }
  AdoptLibraryLogs();
  const int status = ExitStatus(actions.at(command)());
  FlushQueuedLog();
  return status;
}

}  // namespace
}  // namespace rnsign::cli

int main(int argc, char** argv) {
  rnsign::HardenProcess();
  rnsign::ReserveStandardStreams();
  rnsign::ForgetOpenSslBuildPaths();
  // A closed pipe or a size limit is then an error from `write`, which we report.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const int status = rnsign::cli::Main(argc, argv);
  if (!rnsign::cli::GpuIsStillStarting()) return status;
  std::fflush(nullptr);
  std::_Exit(status);
}
