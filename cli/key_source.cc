// From the flags that name a key to something that signs with it.
#include "cli/commands.h"
#include "core/log.h"
#include "core/text.h"
#include "signer/signer.h"

namespace rnsign::cli {
namespace {

// A closed signer that would wait for its GPU if it were destroyed, and so never is.
const std::shared_ptr<Signer>* abandoned_signer = nullptr;

}  // namespace

bool GpuIsStillStarting() { return abandoned_signer != nullptr; }

absl::Status WithSigner(const KeySource& source,
                        absl::FunctionRef<absl::Status(Client&, const SignOptions&)> use) {
  SignOptions options = source.options;
  if (!source.server.empty()) {
    RNSIGN_ASSIGN(const auto client, Client::Connect(source.server, source.client));
    // A wrong address or name fails here, at once, and is not retried.
    RNSIGN_ASSIGN(const PublicKeyInfo key, client->GetPublicKey(options.key, options.key_version));
    options.key_version = key.key_version;
    return use(*client, options);
  }

  RNSIGN_ASSIGN(PrivateKey key, LoadPrivateKey(options.key, source.key_file));
  RNSIGN_TRY(key.public_key().Allows(options.algorithm));
  SignerOptions setup = source.signer;
  setup.measure_at_load = false;
  RNSIGN_ASSIGN(const std::shared_ptr<Signer> signer, Signer::Create(setup));
  options.key = std::filesystem::path(options.key).filename();
  if (!IsPrintable(options.key)) options.key = "key";
  RNSIGN_TRY(signer->AddKey(options.key, 1, std::move(key)));

  const absl::Status status = use(*Client::InProcess(signer), options);
  for (const EngineReport& engine : signer->Engines()) {
    if (engine.signatures > 0)
      Log(Severity::kInfo, engine.Label(), " made ", engine.signatures, " signatures");
  }
  if (!signer->Close()) abandoned_signer = new std::shared_ptr(signer);
  return status;
}

}  // namespace rnsign::cli
