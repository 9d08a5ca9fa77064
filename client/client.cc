#include "client/client.h"

#include "client/pipeline.h"
#include "client/retry.h"

namespace rnsign {

absl::StatusOr<std::string> Client::Sign(const SignOptions& options, std::string_view message) {
  Hasher hasher(Describe(options.algorithm).hash);
  const ByteView digest = hasher.Update(AsBytes(message)).Finish();
  for (Retry retry(*this, CallKind::kSignature);;) {
    const auto promise = std::make_shared<std::promise<absl::StatusOr<SignedBatch>>>();
    SubmitDigests(options, digest, [promise](absl::StatusOr<SignedBatch> reply) {
      promise->set_value(std::move(reply));
    });
    const absl::StatusOr<SignedBatch> reply = promise->get_future().get();
    if (reply.ok() && !reply->errors.empty()) return reply->errors.front().status;
    if (reply.ok()) return std::string(AsText(reply->signature(0)));
    RNSIGN_TRY(retry.WaitAfter(reply.status()));
  }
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
