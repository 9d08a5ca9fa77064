// The subcommands of rnsign, apart from the parsing of their flags.
#pragma once

#include <string>
#include <vector>

#include "cli/digests.h"
#include "client/client.h"
#include "core/keys/key_file.h"
#include "pki/issue/job.h"
#include "signer/options.h"

namespace rnsign::cli {

// A key file in this process, or a key's name on a server.
struct KeySource {
  std::string server;
  ClientOptions client;
  SignOptions options;  // `options.key` is the file or the name.
  KeyFileOptions key_file;
  SignerOptions signer;
};

// Files, or the lines of standard input.
struct Inputs {
  std::vector<std::string> files;
  bool lines = false;
  LineFormat format = LineFormat::kText;
};

struct IssueFlags {
  issue::JobOptions job;
  std::string profile = "server-client";
  std::string profile_file;
  size_t days = 0;  // 0 means the profile's.
};

absl::Status Sign(const KeySource& source, const Inputs& inputs);
// `signatures` is the file that holds them. If it is empty, each FILE has its FILE.sig.
absl::Status Verify(const KeySource& source, const Inputs& inputs, const std::string& signatures);

// A token for each line of claims on standard input.
absl::Status MakeTokens(const KeySource& source);
absl::Status Issue(const KeySource& source, IssueFlags flags);

absl::Status GenerateKey(const std::string& path, size_t bits, const KeyFileOptions& options);
absl::Status PrintPublicKey(const KeySource& source);
// `algorithm` labels the key of a file.
absl::Status PrintJwks(const KeySource& source, std::optional<Algorithm> algorithm);
// Of a server, or else of `folder`, or else of the key file.
absl::Status PrintKeys(const KeySource& source, const std::string& folder, bool json);
absl::Status PrintEngines(bool json);

// Shared by the commands.
// Calls `use` with a client of the key's server, or of a signer in this process.
absl::Status WithSigner(const KeySource& source,
                        absl::FunctionRef<absl::Status(Client&, const SignOptions&)> use);
// Whether `WithSigner` has left a thread inside CUDA. It holds no key, but the process must then
// end without running static destructors.
bool GpuIsStillStarting();
absl::StatusOr<PublicKey> FetchPublicKey(const KeySource& source);
inline absl::Status Print(std::string_view text) {
  return File::StandardOutput().Write(AsBytes(text));
}

}  // namespace rnsign::cli
