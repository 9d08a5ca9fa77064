#include "client/agent/listing.h"
#include "client/pkcs11/object_table.h"
#include "client/pkcs11/signing.h"
#include "core/file.h"
#include "core/hash.h"
#include "core/keys/key_file.h"
#include "core/text.h"
#include "tests/fuzz/targets.h"

namespace rnsign::testing {
namespace {

template <class Message>
std::string FrameOf(const Message& message) {
  std::string body, frame;
  pkcs11::Write(body, pkcs11::kProtocolVersion);
  pkcs11::Write(body, Message::kKind);
  pkcs11::Write(body, message);
  pkcs11::Write(frame, std::string_view(body));
  return frame;
}

// What a connection may carry. Each request that is taken has just one way of being written.
bool FuzzRequests(std::string_view input) {
  while (!input.empty()) {
    const std::string_view before = input;
    const auto request = agent::TakeRequest(input);
    if (!request.ok()) return false;
    if (!*request) {
      RNSIGN_CHECK(input == before && input.size() < 4 + pkcs11::kMaxRequestBytes);
      return false;
    }
    const std::string frame = std::visit([](const auto& kind) { return FrameOf(kind); }, **request);
    RNSIGN_CHECK(frame + std::string(input) == before);
    if (const auto* refusal = std::get_if<pkcs11::Refusal>(&**request))
      RNSIGN_CHECK(IsPrintable(agent::Explain(*refusal)));
    if (const auto* sign = std::get_if<pkcs11::SignRequest>(&**request)) {
      const auto algorithm = AlgorithmFromNumber(static_cast<int>(sign->algorithm));
      RNSIGN_CHECK(algorithm && sign->digest.size() == DigestBytes(*algorithm));
    }
  }
  return true;
}

// Whatever the key and the data, a request that the module makes has a digest of the right length.
void SignEveryWay(const pkcs11::Object& key, std::string_view data) {
  CK_RSA_PKCS_PSS_PARAMS pss{CKM_SHA384, CKG_MGF1_SHA384, 48};
  for (const pkcs11::Mechanism& known : pkcs11::kMechanisms) {
    const CK_MECHANISM mechanism{known.type, &pss, known.padding == Padding::kPss ? sizeof pss : 0};
    pkcs11::Signing signing;
    if (signing.Start(mechanism, key).code != CKR_OK) continue;
    signing.Add(data.substr(0, data.size() / 2));
    signing.Add(data.substr(data.size() / 2));
    pkcs11::SignRequest request;
    if (signing.Finish(request).code != CKR_OK) continue;
    RNSIGN_CHECK(request.digest.size() == DigestBytes(static_cast<Algorithm>(request.algorithm)));
    RNSIGN_CHECK(!known.hash || request.digest == HashOf(*known.hash, data));
  }
}

// A listing is taken whole or not at all, and each object is found by its own attributes.
bool FuzzListing(std::string_view input) {
  pkcs11::ObjectTable table;
  pkcs11::Found all;
  const bool is_taken = table.Update(input) == CKR_OK;
  RNSIGN_CHECK(table.Search({}, all) == CKR_OK && (is_taken || all.handles.empty()));
  for (const CK_OBJECT_HANDLE handle : all.handles) {
    const pkcs11::Object& object = *table.Find(handle);
    std::vector<CK_ATTRIBUTE> own;
    for (CK_ATTRIBUTE_TYPE type = 0; type <= CKA_DESTROYABLE; ++type) {
      if (const auto value = object.Attribute(type))
        own.push_back({type, const_cast<char*>(value->data()), value->size()});
    }
    pkcs11::Found found;
    RNSIGN_CHECK(table.Search(own, found) == CKR_OK);
    RNSIGN_CHECK(std::ranges::count(found.handles, handle) == 1);
    if (object.record().kind == pkcs11::ObjectKind::kPrivateKey)
      SignEveryWay(object, object.record().id);
  }
  table.FreeObjects();
  return is_taken;
}

}  // namespace

FuzzTarget AgentTarget() {
  const std::string digest(32, 'd');
  const std::string list = FrameOf(pkcs11::ListRequest{digest});
  const std::string sign = FrameOf(pkcs11::SignRequest{{"k", 2, "fingerprint"}, 1, digest});
  const std::string refusal = FrameOf(pkcs11::Refusal{pkcs11::Reason::kPssSalt, 222, "k"});
  return {"agent", FuzzRequests, {list, sign, refusal, list + sign + refusal}};
}

FuzzTarget ModuleTarget(const std::filesystem::path& data) {
  const PublicKey key = LoadPublicKey(data / "ca/rsa2048-ca.key").value();
  const KeyInfo info{.name = "k", .algorithms = key.algorithms()};
  agent::OfferedVersion version{"k", &info, {.pem = key.Pem(), .key_version = 1}};
  const auto answer = [&] {
    return agent::Listing::Of({&version, 1})->reply->substr(2 * pkcs11::kNumberBytes);
  };
  const std::string bare = answer();
  version.version.certificate_pem = AsText(ReadSmallFile(data / "ca/rsa2048-ca.crt").value());
  return {"module", FuzzListing, {bare, answer()}};
}

}  // namespace rnsign::testing
