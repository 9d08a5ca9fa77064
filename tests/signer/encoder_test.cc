#include "signer/encoder.h"

#include <set>

#include "core/test_keys.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

TEST_CASE("Every PSS item has a salt of its own, within a batch and between batches", "[signer]") {
  const PublicKey& key = TestKey(KeySize::k1024).public_key();
  const auto item = [](size_t /*index*/) { return AsBytes("same"); };
  const Items same{ItemKind::kMessage, 5, item};
  std::set<std::string> encodings;
  for (int batch = 0; batch < 2; ++batch) {
    Bytes out(same.count * key.bytes());
    EncodeItems(same, {}, Algorithm::kPs256, key, out, nullptr);
    for (size_t i = 0; i < same.count; ++i)
      encodings.insert(ToHex(ByteView(out).subspan(i * key.bytes(), key.bytes())));
  }
  CHECK(encodings.size() == 2 * same.count);
}

}  // namespace
}  // namespace rnsign::testing
