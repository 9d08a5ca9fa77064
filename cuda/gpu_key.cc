#include "cuda/gpu_key.h"

#include <algorithm>

namespace rnsign::cuda {

absl::StatusOr<std::unique_ptr<Buffer>> Upload(Device& device, Stream& stream, ByteView bytes) {
  RNSIGN_ASSIGN(const auto staging, device.Allocate(Memory::kPinned, bytes.size()));
  RNSIGN_ASSIGN(auto buffer, device.Allocate(Memory::kDevice, bytes.size()));
  std::ranges::copy(bytes, staging->bytes().begin());
  stream.Copy(*buffer, *staging, bytes.size());
  RNSIGN_TRY(stream.Wait(kLaunchTimeLimit));
  return buffer;
}

GpuKey::GpuKey(std::shared_ptr<Device> device, const Program& program, const PrivateKey& key)
    : device_(std::move(device)),
      public_key_(key.public_key()),
      size_(key.size()),
      public_bytes_(program.public_bytes),
      image_(program.key_image(key)) {
  WipeStack();
}

absl::StatusOr<const void*> GpuKey::OnDevice(Stream& stream) const {
  const std::scoped_lock lock(mutex_);
  if (!on_device_) {
    RNSIGN_ASSIGN(on_device_, Upload(*device_, stream, image_));
  }
  return on_device_->as<const void>();
}

std::vector<std::span<std::byte>> GpuKey::SecretRegions() {
  // In quarters, so that a simulated fault can strike one prime and spare the other.
  const auto secret = std::as_writable_bytes(std::span(image_)).subspan(public_bytes_);
  const size_t quarter = secret.size() / 4;
  return {secret.first(quarter), secret.subspan(quarter, quarter),
          secret.subspan(2 * quarter, quarter), secret.subspan(3 * quarter)};
}

}  // namespace rnsign::cuda
