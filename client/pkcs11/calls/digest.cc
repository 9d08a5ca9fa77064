// The calls that hash. Java signs with PSS only on a token that has them.
#include "client/pkcs11/calls/operation.h"

namespace rnsign::pkcs11 {
namespace {

using DigestCalls = OperationCalls<Hashing, &Session::hashing>;

CK_RV GiveDigest(Hashing& hashing, CK_BYTE* digest) {
  hashing.Finish(digest);
  return CKR_OK;
}

}  // namespace

// With no mechanism, it ends the operation that is under way.
extern "C" CK_RV C_DigestInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism) {
  if (mechanism == nullptr) return C_SessionCancel(handle, CKF_DIGEST);
  return WithSession(handle, [&](Token&, Session& session) {
    if (session.hashing) return CKR_OPERATION_ACTIVE;
    const HashNames* names = FindHash(mechanism->mechanism);
    if (names == nullptr) return CKR_MECHANISM_INVALID;
    if (mechanism->ulParameterLen != 0) return CKR_MECHANISM_PARAM_INVALID;
    session.hashing = {Hashing(names->hash)};
    return CKR_OK;
  });
}

extern "C" CK_RV C_Digest(CK_SESSION_HANDLE handle, CK_BYTE* data, CK_ULONG data_size,
                          CK_BYTE* digest, CK_ULONG* digest_size) {
  return DigestCalls::Final(handle, View(data, data_size), digest, digest_size, GiveDigest);
}

extern "C" CK_RV C_DigestUpdate(CK_SESSION_HANDLE handle, CK_BYTE* part, CK_ULONG size) {
  return DigestCalls::Update(handle, View(part, size));
}

extern "C" CK_RV C_DigestFinal(CK_SESSION_HANDLE handle, CK_BYTE* digest, CK_ULONG* size) {
  return DigestCalls::Final(handle, std::nullopt, digest, size, GiveDigest);
}

}  // namespace rnsign::pkcs11
