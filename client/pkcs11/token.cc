#include "client/pkcs11/token.h"

#include <absl/base/no_destructor.h>

namespace rnsign::pkcs11 {
namespace {

// They are never destroyed: a program may call in from its exit handlers, or from other threads
// while it exits.
PlainMutex token_mutex;
absl::NoDestructor<Token> the_token;
absl::NoDestructor<AgentLink> the_link;

// Holding the locks across `fork` gives the child nothing that another thread had half changed.
void BeforeFork() {
  token_mutex.Acquire();
  the_link->BeforeFork();
}

template <bool kIsChild>
void AfterFork() {
  the_link->AfterFork(kIsChild);
  the_token->is_inherited |= kIsChild;
  token_mutex.Release();
}

const bool is_ready_for_fork = pthread_atfork(BeforeFork, AfterFork<false>, AfterFork<true>) == 0;

}  // namespace

LockedToken::LockedToken() { token_mutex.Acquire(); }
LockedToken::~LockedToken() { token_mutex.Release(); }
Token& LockedToken::operator*() const { return *the_token; }

AgentLink& Agent() { return *the_link; }
bool IsReadyForFork() { return is_ready_for_fork; }

}  // namespace rnsign::pkcs11
