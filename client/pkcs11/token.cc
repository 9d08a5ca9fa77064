#include "client/pkcs11/token.h"

namespace rnsign::pkcs11 {
namespace {

// They have no destructors: a program may call in from its exit handlers, or from other threads
// while it exits.
constinit ProcessMutex token_mutex;
constinit Token the_token;
constinit AgentLink the_link;
static_assert(std::is_trivially_destructible_v<Token> &&
              std::is_trivially_destructible_v<AgentLink>);

// Without this, a child still sees to all of it at its first call. But it may never make one.
[[gnu::constructor]] void WatchForFork() {
  pthread_atfork(nullptr, nullptr, [] {
    token_mutex.AfterFork();
    const LockedToken token;
    the_link.AfterFork();
  });
}

}  // namespace

LockedToken::LockedToken() : lock_(token_mutex, the_token) {}
Token& LockedToken::operator*() const { return the_token; }

AgentLink& Agent() { return the_link; }

}  // namespace rnsign::pkcs11
