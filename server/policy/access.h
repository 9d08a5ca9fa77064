// Who is calling, and which keys are granted to them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "server/policy/quota.h"

namespace rnsign::server {

// A name in a client's certificate.
struct Identity {
  enum class Kind : uint8_t { kUri, kDns, kCommonName };

  // DNS names are the same in any case.
  static Identity Of(Kind kind, std::string_view text);
  auto operator<=>(const Identity&) const = default;

  Kind kind;
  std::string text;
};

// The other end of a connection.
struct Peer {
  std::string address;
  std::vector<Identity> identities;  // Verified by TLS. URIs come first, then DNS names.
  std::string host;                  // Its machine or, on a Unix socket, its user.
};

struct Grant {
  // A pattern is a key's name, or the start of names and then `*`.
  static bool Matches(std::string_view pattern, std::string_view key);

  std::string name;
  std::vector<Identity> identities;
  std::vector<std::string> keys;         // Patterns.
  size_t quota = 0;                      // Signatures a second; 0 means no limit.
  std::vector<std::string> public_keys;  // Patterns of further keys, to read and not to sign with.
};

// A grant in use.
struct Account {
  Grant grant;
  std::shared_ptr<Quota> quota;  // Null if there is no limit.
};

struct Caller {
  bool MaySign(std::string_view key) const;
  bool MayRead(std::string_view key) const;
  bool HasNoGrant() const { return is_limited_to_grants && !account; }
  // Empty without a grant.
  std::string_view grant_name() const { return account ? account->grant.name : std::string_view(); }
  uint64_t number() const { return std::hash<std::string>()(name); }

  std::string name;    // The grant's, or else the certificate's, or else the address.
  std::string origin;  // The same with the host for the address, so that reconnecting keeps it.
  bool is_limited_to_grants = false;
  std::shared_ptr<const Account> account;  // Null without a grant.
};

// With no grants, anyone who can connect may use any key. With any, all else is denied.
class Access {
 public:
  Access() = default;
  // Quotas that have not changed carry their balances over. Needs: no identity is in two grants.
  Access(const std::vector<Grant>& grants, const Access& previous);

  // The first of the peer's identities that has a grant decides.
  Caller Identify(const Peer& peer) const;

 private:
  std::map<std::string, std::shared_ptr<const Account>> by_name_;
  std::map<Identity, std::shared_ptr<const Account>> by_identity_;
};

}  // namespace rnsign::server
