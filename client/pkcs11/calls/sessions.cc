// The calls that open and close sessions, and log in and out.
#include "client/pkcs11/token.h"

namespace rnsign::pkcs11 {

// Many programs ask to write whatever they mean to do, so that is refused only when they try.
extern "C" CK_RV C_OpenSession(CK_SLOT_ID slot, CK_FLAGS flags, void* /*application*/,
                               CK_NOTIFY /*notify*/, CK_SESSION_HANDLE* handle) {
  RNSIGN_CK_TRY(CheckTokenIn(slot));
  if (handle == nullptr) return CKR_ARGUMENTS_BAD;
  if ((flags & CKF_SERIAL_SESSION) == 0) return CKR_SESSION_PARALLEL_NOT_SUPPORTED;
  return WithToken([&](Token& token) {
    return token.sessions.Open(flags & (CKF_SERIAL_SESSION | CKF_RW_SESSION), *handle);
  });
}

extern "C" CK_RV C_CloseSession(CK_SESSION_HANDLE handle) {
  return WithSession(handle, [](Token& token, Session& session) {
    token.sessions.Close(session);
    token.is_logged_in &= token.sessions.size() > 0;
    return CKR_OK;
  });
}

extern "C" CK_RV C_CloseAllSessions(CK_SLOT_ID slot) {
  RNSIGN_CK_TRY(CheckSlot(slot));
  const LockedToken token;
  token->sessions.CloseAll();
  token->is_logged_in = false;
  return CKR_OK;
}

extern "C" CK_RV C_GetSessionInfo(CK_SESSION_HANDLE handle, CK_SESSION_INFO* info) {
  return WithSession(handle, [&](Token& token, Session& session) {
    if (info == nullptr) return CKR_ARGUMENTS_BAD;
    const bool may_write = (session.flags & CKF_RW_SESSION) != 0;
    const CK_STATE of_user = may_write ? CKS_RW_USER_FUNCTIONS : CKS_RO_USER_FUNCTIONS;
    const CK_STATE of_public = may_write ? CKS_RW_PUBLIC_SESSION : CKS_RO_PUBLIC_SESSION;
    *info = {kSlot, token.is_logged_in ? of_user : of_public, session.flags};
    return CKR_OK;
  });
}

extern "C" CK_RV C_SessionCancel(CK_SESSION_HANDLE handle, CK_FLAGS operations) {
  return WithSession(handle, [&](Token&, Session& session) {
    if ((operations & CKF_SIGN) != 0) session.signing.reset();
    if ((operations & CKF_DIGEST) != 0) session.hashing.reset();
    if ((operations & CKF_FIND_OBJECTS) != 0) session.search.reset();
    return CKR_OK;
  });
}

// Any PIN will do. What guards the keys is who may open the agent's socket.
extern "C" CK_RV C_Login(CK_SESSION_HANDLE handle, CK_USER_TYPE user, CK_UTF8CHAR* /*pin*/,
                         CK_ULONG /*pin_size*/) {
  return WithSession(handle, [&](Token& token, Session&) {
    if (user == CKU_CONTEXT_SPECIFIC) return CKR_OPERATION_NOT_INITIALIZED;
    if (user != CKU_USER) return CKR_USER_TYPE_INVALID;
    return std::exchange(token.is_logged_in, true) ? CKR_USER_ALREADY_LOGGED_IN : CKR_OK;
  });
}

extern "C" CK_RV C_LoginUser(CK_SESSION_HANDLE handle, CK_USER_TYPE user, CK_UTF8CHAR* pin,
                             CK_ULONG pin_size, CK_UTF8CHAR* /*name*/, CK_ULONG /*name_size*/) {
  return C_Login(handle, user, pin, pin_size);
}

extern "C" CK_RV C_Logout(CK_SESSION_HANDLE handle) {
  return WithSession(handle, [](Token& token, Session&) {
    return std::exchange(token.is_logged_in, false) ? CKR_OK : CKR_USER_NOT_LOGGED_IN;
  });
}

}  // namespace rnsign::pkcs11
