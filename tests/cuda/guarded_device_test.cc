#include "cuda/guarded_device.h"

#include <catch2/generators/catch_generators.hpp>

#include "tests/support/helpers.h"
#include "tests/support/host_device.h"

namespace rnsign::testing {
namespace {

TEST_CASE("An upload leaves nothing of a key in the host's buffer, even if it fails", "[cuda]") {
  const auto host = std::make_shared<HostDevice>();
  cuda::GuardedDevice device(host);
  const auto stream = Must(host->NewStream(/*urgent=*/false));
  const Bytes secret(64, 0x5e);
  const auto staging = Must(device.Allocate(cuda::Memory::kPinned, secret.size()));
  host->broken = GENERATE(false, true);

  const auto uploaded = device.Upload(*stream, *staging, secret);
  REQUIRE(uploaded.ok() == !host->broken);
  if (uploaded.ok()) CHECK(ToHex((*uploaded)->bytes()) == ToHex(secret));
  CHECK(FromBigEndian(staging->bytes()) == 0);
}

}  // namespace
}  // namespace rnsign::testing
