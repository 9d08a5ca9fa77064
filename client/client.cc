#include "client/client.h"

#include "client/merger.h"
#include "client/pipeline.h"
#include "client/retry.h"

namespace rnsign {

absl::StatusOr<std::string> Client::Sign(const SignOptions& options, std::string_view message) {
  Hasher hasher(Describe(options.algorithm).hash);
  const ByteView digest = hasher.Update(AsBytes(message)).Finish();
  for (Retry retry(*this, CallKind::kSignature);;) {
    absl::StatusOr<std::string> signature = SignDigest(options, digest);
    if (signature.ok()) return signature;
    RNSIGN_TRY(retry.WaitAfter(signature.status()));
  }
}

absl::StatusOr<std::string> Client::SignDigest(const SignOptions& options, ByteView digest) {
  return SignAlone(*this, options, digest);
}

absl::StatusOr<std::vector<std::string>> Client::SignMany(const SignOptions& options,
                                                          std::span<const std::string> messages) {
  std::vector<std::string> signatures;
  signatures.reserve(messages.size());
  Pipeline pipeline(*this, options, [&](const absl::StatusOr<ByteView>& signature) {
    if (signature.ok()) signatures.emplace_back(AsText(*signature));
    return signature.status();
  });
  for (const std::string& message : messages) RNSIGN_TRY(pipeline.AddMessage(AsBytes(message)));
  RNSIGN_TRY(pipeline.Finish());
  return signatures;
}

}  // namespace rnsign
