// A key's tables for one GPU engine: built on the host, and copied to the device at first use.
#pragma once

#include <memory>
#include <mutex>

#include "core/engine.h"
#include "cuda/method.h"

namespace rnsign::cuda {

// No launch should come near this. One that passes it has hung.
inline constexpr std::chrono::milliseconds kLaunchTimeLimit{10'000};

// Copies through pinned memory of our own, because the driver's staging buffers are never wiped.
absl::StatusOr<std::unique_ptr<Buffer>> Upload(Device& device, Stream& stream, ByteView bytes);

class GpuKey final : public KeyTables {
 public:
  GpuKey(std::shared_ptr<Device> device, const Program& program, const PrivateKey& key);

  const PublicKey& public_key() const { return public_key_; }
  KeySize size() const { return size_; }

  // The address of the key's image on the device, valid while this object lives.
  absl::StatusOr<const void*> OnDevice(Stream& stream) const;

  std::vector<std::span<std::byte>> SecretRegions() override;

 private:
  std::shared_ptr<Device> device_;
  PublicKey public_key_;
  KeySize size_;
  size_t public_bytes_;
  SecretBytes image_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<Buffer> on_device_;  // Guarded by `mutex_`.
};

}  // namespace rnsign::cuda
