// The calls that sign. Each takes the operation out of its session, so that it hashes and waits
// without the lock, and so that any failure ends the operation, as the standard asks.
#include "client/pkcs11/token.h"

namespace rnsign::pkcs11 {
namespace {

CK_RV Report(const Verdict& verdict) {
  if (verdict.refusal) Agent().Tell(*verdict.refusal);
  return verdict.code;
}

CK_RV Take(CK_SESSION_HANDLE handle, Signing& signing) {
  return WithSession(handle, [&](Token&, Session& session) {
    if (!session.signing) return CKR_OPERATION_NOT_INITIALIZED;
    signing = *std::exchange(session.signing, std::nullopt);
    return CKR_OK;
  });
}

CK_RV PutBack(CK_SESSION_HANDLE handle, const Signing& signing) {
  return WithSession(handle, [&](Token&, Session& session) {
    session.signing = signing;
    return CKR_OK;
  });
}

// `whole` is the data, unless that has come in parts.
CK_RV Finish(CK_SESSION_HANDLE handle, std::optional<std::string_view> whole, CK_BYTE* signature,
             CK_ULONG* size) {
  Signing signing;
  RNSIGN_CK_TRY(Take(handle, signing));
  if (size == nullptr || (whole && whole->data() == nullptr && !whole->empty()))
    return CKR_ARGUMENTS_BAD;
  if (whole && signing.has_data()) return CKR_OPERATION_ACTIVE;
  // A caller that is only finding out how much room to make will call again.
  if (signature == nullptr || *size < signing.signature_bytes()) {
    *size = signing.signature_bytes();
    RNSIGN_CK_TRY(PutBack(handle, signing));
    return signature == nullptr ? CKR_OK : CKR_BUFFER_TOO_SMALL;
  }

  if (whole) signing.Add(*whole);
  SignRequest request;
  RNSIGN_CK_TRY(Report(signing.Finish(request)));
  Answer answer;
  RNSIGN_CK_TRY(Agent().Ask(request, answer));
  if (answer.bytes.size() != signing.signature_bytes()) return CKR_DEVICE_ERROR;
  return GiveList(answer.bytes, reinterpret_cast<char*>(signature), size);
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
    if (key == nullptr || !key->record().certificate.empty()) return CKR_KEY_HANDLE_INVALID;
    if (key->record().kind != ObjectKind::kPrivateKey) return CKR_KEY_FUNCTION_NOT_PERMITTED;
    Signing signing;
    verdict = signing.Start(*mechanism, *key);
    if (verdict.code == CKR_OK) session.signing = signing;
    return CKR_OK;
  }));
  return Report(verdict);
}

extern "C" CK_RV C_Sign(CK_SESSION_HANDLE handle, CK_BYTE* data, CK_ULONG data_size,
                        CK_BYTE* signature, CK_ULONG* signature_size) {
  return Finish(handle, View(data, data_size), signature, signature_size);
}

extern "C" CK_RV C_SignUpdate(CK_SESSION_HANDLE handle, CK_BYTE* part, CK_ULONG size) {
  Signing signing;
  RNSIGN_CK_TRY(Take(handle, signing));
  if (part == nullptr && size != 0) return CKR_ARGUMENTS_BAD;
  signing.Add(View(part, size));
  return PutBack(handle, signing);
}

extern "C" CK_RV C_SignFinal(CK_SESSION_HANDLE handle, CK_BYTE* signature, CK_ULONG* size) {
  return Finish(handle, std::nullopt, signature, size);
}

}  // namespace rnsign::pkcs11
