// A key's tables for one GPU engine: built on the host, and copied to the device when needed.
#pragma once

#include <memory>

#include "core/engine.h"
#include "cuda/key_cache.h"
#include "cuda/method.h"

namespace rnsign::cuda {

class GpuKey final : public KeyTables {
 public:
  GpuKey(std::shared_ptr<KeyCache> cache, const Program& program, const PrivateKey& key)
      : cache_(std::move(cache)),
        public_key_(key.public_key()),
        size_(key.size()),
        image_(program.key_image(key)),
        secret_(std::span(image_).first(program.check_tables_at).subspan(program.secret_at)) {
    WipeStack();
  }
  GpuKey(const GpuKey&) = delete;
  GpuKey& operator=(const GpuKey&) = delete;
  ~GpuKey() override { cache_->Erase(this); }

  const PublicKey& public_key() const { return public_key_; }
  KeySize size() const { return size_; }

  // The key's image on the device. Holding it pins it there.
  absl::StatusOr<GuardedBuffer> OnDevice(GuardedDevice& device, Stream& stream,
                                         Buffer& staging) const {
    if (GuardedBuffer cached = cache_->Find(this)) return cached;
    RNSIGN_ASSIGN(GuardedBuffer uploaded, device.Upload(stream, staging, image_));
    cache_->Insert(this, uploaded);
    return uploaded;
  }

  // In quarters, so that a simulated fault can strike one prime and spare the other.
  std::vector<std::span<std::byte>> SecretRegions() override {
    const auto secret = std::as_writable_bytes(secret_);
    const size_t quarter = secret.size() / 4;
    return {secret.first(quarter), secret.subspan(quarter, quarter),
            secret.subspan(2 * quarter, quarter), secret.subspan(3 * quarter)};
  }

 private:
  std::shared_ptr<KeyCache> cache_;
  PublicKey public_key_;
  KeySize size_;
  SecretBytes image_;
  MutableByteView secret_;  // Within `image_`.
};

}  // namespace rnsign::cuda
