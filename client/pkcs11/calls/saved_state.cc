// The calls that copy a digest in progress, as Java's TLS does with the hash of a handshake.
#include <cstring>

#include "client/pkcs11/token.h"

namespace rnsign::pkcs11 {
namespace {

// The standard promises it only to the module that saved it, so it is the object's own bytes.
struct SavedDigest {
  using Checksum = boost::hash2::sha2_256::result_type;

  Checksum Sum() const {
    boost::hash2::sha2_256 hash;
    hash.update(operation.data(), operation.size());
    return hash.result();
  }

  std::array<uint8_t, sizeof(Operation<Hashing>)> operation;
  Checksum checksum;
};
static_assert(std::is_trivially_copyable_v<Operation<Hashing>>);

}  // namespace

extern "C" CK_RV C_GetOperationState(CK_SESSION_HANDLE handle, CK_BYTE* state, CK_ULONG* size) {
  SavedDigest saved{};
  RNSIGN_CK_TRY(WithSession(handle, [&](Token&, Session& session) {
    if (session.signing) return CKR_STATE_UNSAVEABLE;
    if (!session.hashing) return CKR_OPERATION_NOT_INITIALIZED;
    std::memcpy(saved.operation.data(), &*session.hashing, saved.operation.size());
    return CKR_OK;
  }));
  saved.checksum = saved.Sum();
  return GiveList({reinterpret_cast<const CK_BYTE*>(&saved), sizeof saved}, state, size);
}

extern "C" CK_RV C_SetOperationState(CK_SESSION_HANDLE handle, CK_BYTE* state, CK_ULONG size,
                                     CK_OBJECT_HANDLE encryption_key,
                                     CK_OBJECT_HANDLE authentication_key) {
  RNSIGN_CK_TRY(CheckSession(handle));
  SavedDigest saved{};
  if (state == nullptr) return CKR_ARGUMENTS_BAD;
  if (size != sizeof saved) return CKR_SAVED_STATE_INVALID;
  std::memcpy(&saved, state, size);
  if (saved.checksum != saved.Sum()) return CKR_SAVED_STATE_INVALID;
  if (encryption_key != CK_INVALID_HANDLE || authentication_key != CK_INVALID_HANDLE)
    return CKR_KEY_NOT_NEEDED;
  return WithSession(handle, [&](Token&, Session& session) {
    session.signing.reset();
    std::memcpy(static_cast<void*>(&session.hashing.emplace()), saved.operation.data(),
                saved.operation.size());
    return CKR_OK;
  });
}

}  // namespace rnsign::pkcs11
