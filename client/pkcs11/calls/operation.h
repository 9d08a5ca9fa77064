// What signing and hashing have in common: data comes whole or in parts, and then a result is due.
// Each call takes the operation out of its session, so that it hashes and waits without the lock,
// and so that any failure ends the operation, as the standard asks.
#pragma once

#include "client/pkcs11/token.h"

namespace rnsign::pkcs11 {

// `kPlace` is the member of `Session` that holds a `Work`.
template <class Work, std::optional<Operation<Work>> Session::* kPlace>
class OperationCalls {
 public:
  static CK_RV Update(CK_SESSION_HANDLE handle, std::string_view part) {
    Operation<Work> operation;
    RNSIGN_CK_TRY(Take(handle, operation));
    if (IsMissing(part)) return CKR_ARGUMENTS_BAD;
    operation.work.Add(part);
    operation.has_parts = true;
    return PutBack(handle, operation);
  }

  // `whole` is the data, unless that has come in parts. `finish` writes the work's `result_bytes`.
  static CK_RV Final(CK_SESSION_HANDLE handle, std::optional<std::string_view> whole,
                     CK_BYTE* result, CK_ULONG* size, CK_RV (*finish)(Work&, CK_BYTE*)) {
    Operation<Work> operation;
    RNSIGN_CK_TRY(Take(handle, operation));
    if (size == nullptr || (whole && IsMissing(*whole))) return CKR_ARGUMENTS_BAD;
    if (whole && operation.has_parts) return CKR_OPERATION_ACTIVE;
    const size_t bytes = operation.work.result_bytes();
    // A caller that is only finding out how much room to make will call again.
    if (result == nullptr || *size < bytes) {
      *size = bytes;
      RNSIGN_CK_TRY(PutBack(handle, operation));
      return result == nullptr ? CKR_OK : CKR_BUFFER_TOO_SMALL;
    }
    if (whole) operation.work.Add(*whole);
    RNSIGN_CK_TRY(finish(operation.work, result));
    *size = bytes;
    return CKR_OK;
  }

 private:
  static CK_RV Take(CK_SESSION_HANDLE handle, Operation<Work>& operation) {
    return WithSession(handle, [&](Token&, Session& session) {
      if (!(session.*kPlace)) return CKR_OPERATION_NOT_INITIALIZED;
      operation = *std::exchange(session.*kPlace, std::nullopt);
      return CKR_OK;
    });
  }

  static CK_RV PutBack(CK_SESSION_HANDLE handle, const Operation<Work>& operation) {
    return WithSession(handle, [&](Token&, Session& session) {
      session.*kPlace = operation;
      return CKR_OK;
    });
  }
};

}  // namespace rnsign::pkcs11
