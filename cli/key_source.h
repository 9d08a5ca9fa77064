// From the flags that name a key to something that signs with it.
#pragma once

#include "cli/commands.h"
#include "client/client.h"

namespace rnsign::cli {

// A key file in this process, or a key's name on a server.
struct KeySource {
  // Each of the first four adds the flags of the one before, and more.
  CLI::Option* AddLocationFlags(CLI::App& command);  // Gives --key.
  void AddKeyFlags(CLI::App& command);
  void AddServingFlags(CLI::App& command);
  void AddSignerFlags(CLI::App& command);
  void AddUrgentFlag(CLI::App& command);

  absl::StatusOr<std::unique_ptr<Client>> Connect() const;
  // Speaks up if the user may have meant a key on a server.
  absl::StatusOr<KeyFileOptions> PrepareForKeyFile() const;
  absl::StatusOr<PublicKeyInfo> AskServer() const;
  absl::StatusOr<PublicKey> FetchPublicKey() const;
  // Calls `use` with a client of the key's server, or of a signer in this process. Before that,
  // `inspect` is shown the key if it comes from a file.
  absl::Status WithSigner(absl::FunctionRef<absl::Status(Client&, const SignOptions&)> use,
                          const std::function<absl::Status(const PublicKey&)>& inspect = {}) const;

  std::string server;
  ClientOptions client_options;
  bool use_tls = false;
  bool ignores_tls_variables = false;
  TlsFiles tls;
  SignOptions options;  // `options.key` is the file or the name.
  KeyFileSettings key_file;
  SignerOptions signer_options;

 private:
  bool MeansKeyFile(const CLI::App& command);

  bool is_ambiguous_ = false;  // `options.key` is a key file here, and could be a key's name.
};

// Warns of what the key's JWK has against verifying with any of `algorithms`.
void WarnIfNotForVerifying(const PublicKey& key, std::span<const Algorithm> algorithms);

// Whether `WithSigner` has left a thread inside CUDA. It holds no key, but the process must then
// end without running static destructors.
bool GpuIsStillStarting();

}  // namespace rnsign::cli
