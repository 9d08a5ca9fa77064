#include "signer/key_ring.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

// A version for each start, from 1. With `kRetired` it is retired, and with `kUndated` it has none.
constexpr int64_t kRetired = -1, kUndated = 0;

KeyFamily FamilyOf(const std::vector<int64_t>& starts, const KeyPolicy& policy = {}) {
  const PrivateKey key = DataKey("pkcs1.pem");
  KeySet keys;
  for (uint32_t version = 1; version <= starts.size(); ++version) {
    const int64_t start = starts[version - 1];
    if (start == kRetired) {
      keys.retired.push_back({"k", version, key.public_key()});
      continue;
    }
    keys.signing.push_back({"k", version, key});
    if (start != kUndated) keys.signing.back().active_from = FromUnixTime(start);
  }
  return Must(KeyRing::Create(std::move(keys), {{"k", policy}})).families().at("k");
}

uint32_t ActiveAt(const KeyFamily& family, int64_t time) {
  return family.Active(FromUnixTime(time)).number;
}

TEST_CASE("The highest version whose time has come is the active one", "[signer]") {
  const KeyFamily family = FamilyOf({kUndated, 100, 400, 300, kRetired});
  CHECK(ActiveAt(family, 99) == 1);
  CHECK(ActiveAt(family, 100) == 2);
  CHECK(ActiveAt(family, 300) == 4);
  CHECK(ActiveAt(family, 400) == 4);
  CHECK(family.NextActivation(FromUnixTime(99)) == FromUnixTime(100));
  CHECK(family.NextActivation(FromUnixTime(100)) == FromUnixTime(300));
  CHECK_FALSE(family.NextActivation(FromUnixTime(300)));

  std::string states;
  for (const VersionInfo& version : family.Describe(FromUnixTime(100)).version_details)
    absl::StrAppend(&states, NameOf(version.state), " ");
  CHECK(states == "superseded active pending pending retired ");
}

TEST_CASE("A clock that is behind still finds a version that signs", "[signer]") {
  const KeyFamily family = FamilyOf({kRetired, 100, 200});
  CHECK(ActiveAt(family, 50) == 2);
  CHECK(family.NextActivation(FromUnixTime(50)) == FromUnixTime(200));
}

TEST_CASE("The policy's version is active whatever the time", "[signer]") {
  const KeyFamily family = FamilyOf({kUndated, 100, 200}, {.active_version = 2});
  for (const int64_t time : {50, 150, 250}) CHECK(ActiveAt(family, time) == 2);
  CHECK_FALSE(family.NextActivation(FromUnixTime(150)));
}

TEST_CASE("A pending version must fit the policy before its time comes", "[signer]") {
  const NamedKey pending{.name = "k",
                         .version = 2,
                         .key = DataKey("rsa-pss-oid.pem"),
                         .active_from = DateNow() + std::chrono::days(1)};
  const auto ring = KeyRing::Create({{{"k", 1, DataKey("pkcs1.pem")}, pending}},
                                    {{"k", {.algorithms = {Algorithm::kRs256}}}});
  CHECK(Mentions(ring.status(), "version 2"));
}

TEST_CASE("A retired key cannot come back as a blind one", "[signer]") {
  const PrivateKey key = DataKey("pkcs1.pem");
  const KeySet keys{{{"k", 2, DataKey("rsa4096.pem")}, {"passes", 1, key}},
                    {{"k", 1, key.public_key()}}};
  CHECK(Mentions(KeyRing::Create(keys, {{"passes", {.purpose = Purpose::kBlind}}}).status(),
                 "a key of its own"));
}

}  // namespace
}  // namespace rnsign::testing
