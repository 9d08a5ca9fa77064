#include "client/client.h"

#include "client/pipeline.h"

namespace rnsign {
namespace {

// Appends each message's signature to `out`.
template <class Messages>
absl::Status SignAll(Client& client, const SignOptions& options, const Messages& messages,
                     std::vector<std::string>& out) {
  Pipeline pipeline(client, options, [&](const absl::StatusOr<ByteView>& signature) {
    if (signature.ok()) out.emplace_back(AsText(*signature));
    return signature.status();
  });
  for (const std::string_view message : messages) RNSIGN_TRY(pipeline.AddMessage(AsBytes(message)));
  return pipeline.Finish();
}

}  // namespace

absl::StatusOr<std::string> Client::Sign(const SignOptions& options, std::string_view message) {
  std::vector<std::string> signatures;
  RNSIGN_TRY(SignAll(*this, options, std::array{message}, signatures));
  return std::move(signatures.front());
}

absl::StatusOr<std::vector<std::string>> Client::SignMany(const SignOptions& options,
                                                          std::span<const std::string> messages) {
  std::vector<std::string> signatures;
  signatures.reserve(messages.size());
  RNSIGN_TRY(SignAll(*this, options, messages, signatures));
  return signatures;
}

}  // namespace rnsign
