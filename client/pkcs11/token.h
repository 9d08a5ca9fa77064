// All that the module keeps, and the lock around it.
#pragma once

#include "client/pkcs11/agent_link.h"
#include "client/pkcs11/session_table.h"

namespace rnsign::pkcs11 {

struct Token {
  void Inherit() {
    is_inherited = true;
    sessions.Inherit();
  }

  bool is_initialized = false;
  bool is_inherited = false;  // From the parent process, so this one may initialize it again.
  bool is_logged_in = false;  // It opens nothing. Programs only expect to see it change.
  std::optional<std::array<uint8_t, 32>> state_key;  // It authenticates saved digests.
  SessionTable sessions;
  ObjectTable objects;
};

// Gives the token for as long as it lives. Nothing may wait, or hash, in that time.
class LockedToken {
 public:
  LockedToken();

  Token& operator*() const;
  Token* operator->() const { return &**this; }

 private:
  ProcessLock lock_;
};

AgentLink& Agent();

// These give the standard's code for a module, slot or session that is not there. Otherwise they
// give what `use` does, under the lock.

template <class Use>
CK_RV WithToken(Use use) {
  const LockedToken token;
  return token->is_initialized ? use(*token) : CKR_CRYPTOKI_NOT_INITIALIZED;
}

template <class Use>
CK_RV WithSession(CK_SESSION_HANDLE handle, Use use) {
  return WithToken([&](Token& token) {
    return token.sessions.With(handle, [&](Session& session) { return use(token, session); });
  });
}

inline CK_RV CheckSlot(CK_SLOT_ID slot) {
  return WithToken([&](Token&) { return slot == kSlot ? CKR_OK : CKR_SLOT_ID_INVALID; });
}

inline CK_RV CheckTokenIn(CK_SLOT_ID slot) {
  RNSIGN_CK_TRY(CheckSlot(slot));
  return Agent().WhyAbsent() == nullptr ? CKR_OK : CKR_TOKEN_NOT_PRESENT;
}

inline CK_RV CheckSession(CK_SESSION_HANDLE handle) {
  return WithSession(handle, [](Token&, Session&) { return CKR_OK; });
}

}  // namespace rnsign::pkcs11
