#include "pki/issue/ca_signer.h"

#include "client/pipeline.h"
#include "client/same_key.h"
#include "core/keys/key_file.h"

namespace rnsign::issue {

absl::StatusOr<CaSigner> CaSigner::Open(Client& client, SignOptions options) {
  RNSIGN_ASSIGN(const PublicKeyInfo info, client.GetPublicKey(options.key, options.key_version));
  RNSIGN_ASSIGN(PublicKey key, ParsePublicKey(AsBytes(info.pem), {.allow_weak_keys = true}));
  RNSIGN_TRY(key.Allows(options.algorithm));
  RNSIGN_TRY(HoldToKeyOf(info, options));
  return CaSigner{client, std::move(options), std::move(key)};
}

absl::StatusOr<std::string> CaSigner::Sign(std::string_view body) const {
  std::string result;
  Pipeline pipeline(client, options, [&](const absl::StatusOr<ByteView>& signature) {
    if (signature.ok()) result = AsText(*signature);
    return signature.status();
  });
  pipeline.SpotCheckWith(key);
  RNSIGN_TRY(pipeline.AddMessage(AsBytes(body)));
  RNSIGN_TRY(pipeline.Finish());
  return result;
}

}  // namespace rnsign::issue
