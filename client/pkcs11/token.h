// All that the module keeps, and the lock around it. Sessions live here and not in the agent, which
// is why they outlast it.
#pragma once

#include "client/pkcs11/agent_link.h"
#include "client/pkcs11/object_table.h"
#include "client/pkcs11/signing.h"

namespace rnsign::pkcs11 {

template <class Work>
struct Operation {
  Work work;
  bool has_parts = false;
};

struct Session : boost::intrusive::set_base_hook<> {
  struct Handle {
    using type = CK_SESSION_HANDLE;
    type operator()(const Session& session) const { return session.handle; }
  };

  CK_SESSION_HANDLE handle = CK_INVALID_HANDLE;
  CK_FLAGS flags = 0;
  std::optional<Found> search;  // Those that have not been given out yet.
  std::optional<Operation<Signing>> signing;
  std::optional<Operation<Hashing>> hashing;
};

struct Token {
  static constexpr size_t kMaxSessions = 65'536;

  void Close(Session& session) {
    sessions.erase_and_dispose(sessions.iterator_to(session), Destroy<Session>);
    is_logged_in &= !sessions.empty();
  }
  void CloseAllSessions() {
    while (!sessions.empty()) Close(*sessions.begin());
  }

  bool is_initialized = false;
  bool is_inherited = false;  // From the parent process, so this one may initialize it again.
  bool is_logged_in = false;  // It opens nothing. Programs only expect to see it change.
  boost::intrusive::set<Session, boost::intrusive::key_of_value<Session::Handle>> sessions;
  CK_SESSION_HANDLE last_session = CK_INVALID_HANDLE;
  ObjectTable objects;
};

// Gives the token for as long as it lives. Nothing may wait, or hash, in that time.
class LockedToken {
 public:
  LockedToken();
  LockedToken(const LockedToken&) = delete;
  ~LockedToken();

  Token& operator*() const;
  Token* operator->() const { return &**this; }
};

AgentLink& Agent();
// False if memory ran out while the module was loaded.
bool IsReadyForFork();

// These give the standard's code for a module, slot or session that is not there. Otherwise they
// give what `use` does, under the lock.

template <class Use>
CK_RV WithToken(Use use) {
  const LockedToken token;
  return token->is_initialized ? use(*token) : CKR_CRYPTOKI_NOT_INITIALIZED;
}

template <class Use>
CK_RV WithSession(CK_SESSION_HANDLE handle, Use use) {
  return WithToken([&](Token& token) -> CK_RV {
    const auto session = token.sessions.find(handle);
    return session == token.sessions.end() ? CKR_SESSION_HANDLE_INVALID : use(token, *session);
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
