// The calls that sign.
#include "client/pkcs11/calls/operation.h"

namespace rnsign::pkcs11 {
namespace {

using SignCalls = OperationCalls<Signing, &Session::signing>;

CK_RV Report(const Verdict& verdict) {
  if (verdict.refusal) Agent().Tell(*verdict.refusal);
  return verdict.code;
}

CK_RV GiveSignature(Signing& signing, CK_BYTE* signature) {
  SignRequest request;
  RNSIGN_CK_TRY(Report(signing.Finish(request)));
  Answer answer;
  RNSIGN_CK_TRY(Agent().Ask(request, answer));
  SignAnswer given;
  if (!Read(answer.bytes, given) || given.request != request ||
      given.signature.size() != signing.result_bytes()) {
    Agent().CloseIdleConnections();  // One of them may be out of step.
    return CKR_DEVICE_ERROR;
  }
  std::ranges::copy(given.signature, signature);
  return CKR_OK;
}

}  // namespace

// With no mechanism, it ends the operation that is under way.
extern "C" CK_RV C_SignInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism,
                            CK_OBJECT_HANDLE key_handle) {
  if (mechanism == nullptr) return C_SessionCancel(handle, CKF_SIGN);
  Verdict verdict;
  RNSIGN_CK_TRY(WithSession(handle, [&](Token& token, Session& session) {
    if (session.signing) return CKR_OPERATION_ACTIVE;
    const Object* key = token.objects.Find(key_handle);
    if (key == nullptr || !key->is_key()) return CKR_KEY_HANDLE_INVALID;
    if (key->record().kind != ObjectKind::kPrivateKey) return CKR_KEY_FUNCTION_NOT_PERMITTED;
    Signing signing;
    verdict = signing.Start(*mechanism, *key);
    if (verdict.code == CKR_OK) session.signing = {signing};
    return CKR_OK;
  }));
  return Report(verdict);
}

extern "C" CK_RV C_Sign(CK_SESSION_HANDLE handle, CK_BYTE* data, CK_ULONG data_size,
                        CK_BYTE* signature, CK_ULONG* signature_size) {
  return SignCalls::Final(handle, View(data, data_size), signature, signature_size, GiveSignature);
}

extern "C" CK_RV C_SignUpdate(CK_SESSION_HANDLE handle, CK_BYTE* part, CK_ULONG size) {
  return SignCalls::Update(handle, View(part, size));
}

extern "C" CK_RV C_SignFinal(CK_SESSION_HANDLE handle, CK_BYTE* signature, CK_ULONG* size) {
  return SignCalls::Final(handle, std::nullopt, signature, size, GiveSignature);
}

}  // namespace rnsign::pkcs11
