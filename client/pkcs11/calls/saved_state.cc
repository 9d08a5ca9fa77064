// The calls that copy a digest in progress, as Java's TLS does with the hash of a handshake.
#include <boost/hash2/hmac.hpp>

#include <cstring>

#include "client/pkcs11/token.h"

namespace rnsign::pkcs11 {
namespace {

// A hash trusts its own state, so only what this process or its parent saved is taken back.
struct SavedDigest {
  using Mac = boost::hash2::hmac_sha2_256;

  Mac::result_type Tag(std::span<const uint8_t> key) const {
    Mac mac(key.data(), key.size());
    mac.update(this, offsetof(SavedDigest, tag));
    return mac.result();
  }

  Hash hash;
  uint8_t has_parts;
  std::array<std::byte, sizeof(Hashing)> state;
  Mac::result_type tag;
};
static_assert(std::has_unique_object_representations_v<SavedDigest>);

}  // namespace

extern "C" CK_RV C_GetOperationState(CK_SESSION_HANDLE handle, CK_BYTE* state, CK_ULONG* size) {
  std::array<uint8_t, 32> fresh_key{};
  RNSIGN_CK_TRY(C_GenerateRandom(handle, fresh_key.data(), fresh_key.size()));
  return WithSession(handle, [&](Token& token, Session& session) {
    if (session.signing) return CKR_STATE_UNSAVEABLE;
    if (!session.hashing) return CKR_OPERATION_NOT_INITIALIZED;
    if (!token.state_key) token.state_key = fresh_key;
    auto& [hashing, has_parts] = *session.hashing;
    SavedDigest saved{.hash = hashing.hash(), .has_parts = has_parts};
    std::ranges::copy(hashing.state(), saved.state.begin());
    saved.tag = saved.Tag(*token.state_key);
    return GiveList({reinterpret_cast<const CK_BYTE*>(&saved), sizeof saved}, state, size);
  });
}

extern "C" CK_RV C_SetOperationState(CK_SESSION_HANDLE handle, CK_BYTE* state, CK_ULONG size,
                                     CK_OBJECT_HANDLE encryption_key,
                                     CK_OBJECT_HANDLE authentication_key) {
  return WithSession(handle, [&](Token& token, Session& session) {
    SavedDigest saved{};
    if (state == nullptr) return CKR_ARGUMENTS_BAD;
    if (size != sizeof saved || !token.state_key) return CKR_SAVED_STATE_INVALID;
    std::memcpy(static_cast<void*>(&saved), state, size);
    if (saved.tag != saved.Tag(*token.state_key)) return CKR_SAVED_STATE_INVALID;
    if (encryption_key != CK_INVALID_HANDLE || authentication_key != CK_INVALID_HANDLE)
      return CKR_KEY_NOT_NEEDED;
    session.signing.reset();
    session.hashing = {Hashing(saved.hash), saved.has_parts != 0};
    const std::span<std::byte> place = session.hashing->work.state();
    std::copy_n(saved.state.begin(), place.size(), place.begin());
    return CKR_OK;
  });
}

}  // namespace rnsign::pkcs11
