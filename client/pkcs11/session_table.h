// The open sessions, by handle. They live here and not in the agent, which is why they outlast it.
#pragma once

#include "client/pkcs11/object_table.h"
#include "client/pkcs11/signing.h"

namespace rnsign::pkcs11 {

template <class Work>
struct Operation {
  Work work;
  bool has_parts = false;
};

struct Session {
  CK_SESSION_HANDLE handle = CK_INVALID_HANDLE;
  CK_FLAGS flags = 0;
  std::optional<Found> search;  // What has not been given out yet.
  std::optional<Operation<Signing>> signing;
  std::optional<Operation<Hashing>> hashing;
};

// No handle is used twice. A session's slot is its handle modulo the number of slots.
class SessionTable {
 public:
  static constexpr size_t kMaxSessions = 65'536;

  size_t size() const { return size_; }

  CK_RV Open(CK_FLAGS flags, CK_SESSION_HANDLE& handle) {
    if (size_ == kMaxSessions) return CKR_SESSION_COUNT;
    auto* session = Create<Session>();
    if (session == nullptr) return CKR_HOST_MEMORY;
    while (SlotOf(++last_handle_) != nullptr) continue;
    *session = {.handle = last_handle_, .flags = flags};
    Publish(size_, size_ + 1);  // First, so that a child never counts too few.
    Publish(SlotOf(last_handle_), session);
    handle = last_handle_;
    return CKR_OK;
  }

  // Gives what `use` does with the session.
  template <class Use>
  CK_RV With(CK_SESSION_HANDLE handle, Use use) {
    Session* session = SlotOf(handle);
    if (session == nullptr || session->handle != handle) return CKR_SESSION_HANDLE_INVALID;
    Publish(in_use_, handle);
    const CK_RV code = use(*session);
    Publish(in_use_, CK_INVALID_HANDLE);
    return code;
  }

  void Close(Session& session) {
    Publish(SlotOf(session.handle), nullptr);
    --size_;
    Destroy(&session);
  }
  void CloseAll() {
    for (size_t i = 0; i < kMaxSessions && size_ > 0; ++i) {
      if (slots_[i] != nullptr) Close(*slots_[i]);
    }
  }

  // A session that another of the parent's threads was changing stays open, with no operation.
  void Inherit() {
    const CK_SESSION_HANDLE torn = std::exchange(in_use_, CK_INVALID_HANDLE);
    if (Session* session = SlotOf(torn); session != nullptr && session->handle == torn) {
      const CK_FLAGS flags = session->flags;
      new (session) Session{.handle = torn, .flags = flags};
    }
  }

 private:
  Session*& SlotOf(CK_SESSION_HANDLE handle) { return slots_[handle % kMaxSessions]; }

  std::array<Session*, kMaxSessions> slots_{};
  size_t size_ = 0;
  CK_SESSION_HANDLE last_handle_ = CK_INVALID_HANDLE;
  CK_SESSION_HANDLE in_use_ = CK_INVALID_HANDLE;
};

}  // namespace rnsign::pkcs11
