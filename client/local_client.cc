// The client of a signer in this process.
#include "client/client.h"
#include "client/same_key.h"
#include "signer/signer.h"

namespace rnsign {
namespace {

class LocalClient final : public Client {
 public:
  LocalClient(std::shared_ptr<Signer> signer, const ClientOptions& options)
      : Client(options), signer_(std::move(signer)) {}

  absl::StatusOr<SignedBatch> BlindSign(const SignOptions& options,
                                        std::span<const std::string> blinded_messages) override {
    const auto item = [&](size_t i) { return AsBytes(blinded_messages[i]); };
    return IfSameKey(options,
                     signer_->Sign(options, {ItemKind::kBlinded, blinded_messages.size(), item}));
  }

  absl::StatusOr<PublicKeyInfo> GetPublicKey(const std::string& key, uint32_t version) override {
    return signer_->GetPublicKey(key, version);
  }

  absl::StatusOr<std::vector<KeyInfo>> ListKeys() override { return signer_->ListKeys(); }

  Canceller SubmitDigests(const SignOptions& options, ByteView digests, Callback done) override {
    const size_t bytes = DigestBytes(options.algorithm);
    RNSIGN_CHECK(digests.size() % bytes == 0);
    const auto digest = [&](size_t i) { return digests.subspan(i * bytes, bytes); };
    const Signer::Ticket ticket =
        signer_->Submit(options, {ItemKind::kDigest, digests.size() / bytes, digest}, {},
                        [options, done = std::move(done)](absl::StatusOr<SignedBatch> reply) {
                          done(IfSameKey(options, std::move(reply)));
                        });
    return [signer = std::weak_ptr(signer_), ticket] {
      if (const auto alive = signer.lock()) alive->Cancel(ticket);
    };
  }

  void ExpectSignatures(size_t count) override { signer_->ExpectSignatures(count); }

 private:
  std::shared_ptr<Signer> signer_;
};

}  // namespace

std::unique_ptr<Client> Client::InProcess(std::shared_ptr<Signer> signer,
                                          const ClientOptions& options) {
  return std::make_unique<LocalClient>(std::move(signer), options);
}

}  // namespace rnsign
