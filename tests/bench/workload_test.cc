#include "bench/workload.h"

#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

TEST_CASE("A benchmark notices a wrong signature, even after right ones", "[bench]") {
  const PublicKey key = DataKey("rsa1024.pem").public_key();
  bench::Workload workload(key, Algorithm::kRs256, 3);
  Bytes right;
  for (const char* message : {"0", "1", "2"}) {
    std::ranges::copy(OpenSslSignature(DataFile("keys/rsa1024.pem"), Algorithm::kRs256, message),
                      std::back_inserter(right));
  }
  Bytes wrong = right;
  wrong.back() ^= 1;
  for (int round = 0; round < 2; ++round) {
    CHECK_FALSE(workload.Verify(wrong).ok());
    CHECK_FALSE(workload.Verify(ByteView(right).first(2 * key.bytes())).ok());
    CHECK(workload.Verify(right).ok());
  }
}

}  // namespace
}  // namespace rnsign::testing
