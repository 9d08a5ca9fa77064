#include "client/environment.h"

#include <absl/strings/ascii.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "core/status.h"
#include "core/text.h"

namespace rnsign {
namespace {

absl::StatusOr<std::string> FileVariable(const char* name) {
  std::string path = Variable(name);
  if (path.empty() || access(path.c_str(), R_OK) == 0) return path;
  return absl::ErrnoToStatus(errno, absl::StrCat(name, ": cannot open ", Quote(path)));
}

absl::StatusOr<bool> SwitchVariable(const char* name) {
  const std::string value = absl::AsciiStrToLower(Variable(name));
  if (value == "1" || value == "true") return true;
  if (value.empty() || value == "0" || value == "false") return false;
  return Invalid(name, " is ", Quote(Variable(name)), "; write 1, true, 0 or false");
}

}  // namespace

std::string Variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

absl::Status AddTlsFromEnvironment(ClientOptions& options) {
  RNSIGN_ASSIGN(const bool is_asked_for, SwitchVariable("RNSIGN_TLS"));
  TlsFiles files = options.tls.value_or(TlsFiles());
  if (files.authority.empty()) {
    RNSIGN_ASSIGN(files.authority, FileVariable("RNSIGN_TLS_CA"));
  }
  if (files.certificate.empty() && files.key.empty()) {
    RNSIGN_ASSIGN(files.certificate, FileVariable("RNSIGN_TLS_CERT"));
    RNSIGN_ASSIGN(files.key, FileVariable("RNSIGN_TLS_KEY"));
    if (files.certificate.empty() != files.key.empty())
      return Invalid("RNSIGN_TLS_CERT and RNSIGN_TLS_KEY must be set together");
  }
  const std::string server_name = Variable("RNSIGN_TLS_SERVER_NAME");
  if (options.tls_server_name.empty()) options.tls_server_name = server_name;
  if (is_asked_for || !server_name.empty() || files != TlsFiles()) options.tls = files;
  return absl::OkStatus();
}

}  // namespace rnsign
