// The module's own objects and an agent in one process, so that the sanitizers see both.
#include <atomic>
#include <thread>

#include "client/agent/agent.h"
#include "client/pkcs11/cryptoki.h"
#include "signer/signer.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

// From a new session to a signature that verifies. Catch2's assertions are for one thread only.
CK_RV SignThroughModule(const PublicKey& key, std::string message) {
  CK_SESSION_HANDLE session = 0;
  RNSIGN_CK_TRY(C_OpenSession(0, CKF_SERIAL_SESSION, nullptr, nullptr, &session));
  CK_OBJECT_CLASS kind = CKO_PRIVATE_KEY;
  CK_ATTRIBUTE wanted{CKA_CLASS, &kind, sizeof kind};
  CK_OBJECT_HANDLE handle = 0;
  CK_ULONG size = 0;
  RNSIGN_CK_TRY(C_FindObjectsInit(session, &wanted, 1));
  RNSIGN_CK_TRY(C_FindObjects(session, &handle, 1, &size));

  CK_MECHANISM mechanism{CKM_SHA1_RSA_PKCS};
  if (C_SignInit(session, &mechanism, handle) != CKR_MECHANISM_INVALID) return CKR_GENERAL_ERROR;
  mechanism.mechanism = CKM_SHA384_RSA_PKCS;
  Bytes signature(size = key.bytes());
  RNSIGN_CK_TRY(C_SignInit(session, &mechanism, handle));
  RNSIGN_CK_TRY(C_SignUpdate(session, reinterpret_cast<CK_BYTE*>(message.data()), message.size()));
  RNSIGN_CK_TRY(C_SignFinal(session, signature.data(), &size));
  if (!key.Verifies(Algorithm::kRs384, DigestOf(Algorithm::kRs384, message), signature))
    return CKR_SIGNATURE_INVALID;
  return C_CloseSession(session);
}

TEST_CASE("Threads sign through the module while agents come and go, and close connections") {
  const TempFolder folder;
  const CapturedLog log;
  const PublicKey key = DataKey("pkcs1.pem").public_key();
  const std::shared_ptr<Signer> signer =
      Must(Signer::Create({.threads = 2, .gpus = std::vector<int>(), .measure_at_load = false}));
  REQUIRE_OK(signer->AddKey("k", 1, DataKey("pkcs1.pem")));
  const auto client = Client::InProcess(signer);
  agent::AgentOptions options{.socket = {folder / "agent.sock"}};
  auto agent = Must(agent::Agent::Start(*client, options));
  setenv("RNSIGN_AGENT", options.socket.path.c_str(), 1);
  setenv("RNSIGN_AGENT_TIMEOUT_SECONDS", "300", 1);
  REQUIRE(C_Initialize(nullptr) == CKR_OK);
  REQUIRE(SignThroughModule(key, "first") == CKR_OK);

  constexpr size_t kThreads = 6;
  std::atomic<size_t> calls = 0;
  std::atomic<CK_RV> failure = CKR_OK;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (const CK_RV code = SignThroughModule(key, std::to_string(++calls))) failure = code;
      }
    });
  }
  for (const size_t connections : {kThreads, kThreads - 2, kThreads}) {
    agent.reset();
    options.max_connections = connections;
    agent = Must(agent::Agent::Start(*client, options));
    for (const size_t enough = calls + 3 * kThreads; calls < enough;)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  threads.clear();
  CHECK(failure == CKR_OK);
  CHECK(Mentions(log.text(), "it asked for SHA-1"));
  CHECK(C_Finalize(nullptr) == CKR_OK);
}

}  // namespace
}  // namespace rnsign::testing
