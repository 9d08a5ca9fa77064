#include "server/policy/access.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include <algorithm>

namespace rnsign::server {
namespace {

bool AnyMatches(const std::vector<std::string>& patterns, std::string_view key) {
  return std::ranges::any_of(
      patterns, [key](const std::string& pattern) { return Grant::Matches(pattern, key); });
}

}  // namespace

Identity Identity::Of(Kind kind, std::string_view text) {
  return {kind, kind == Kind::kDns ? absl::AsciiStrToLower(text) : std::string(text)};
}

bool Grant::Matches(std::string_view pattern, std::string_view key) {
  return absl::ConsumeSuffix(&pattern, "*") ? key.starts_with(pattern) : key == pattern;
}

bool Caller::MaySign(std::string_view key) const {
  return !is_limited_to_grants || (account && AnyMatches(account->grant.keys, key));
}

bool Caller::MayRead(std::string_view key) const {
  return MaySign(key) || (account && AnyMatches(account->grant.public_keys, key));
}

Access::Access(const std::vector<Grant>& grants, const Access& previous) {
  for (const Grant& grant : grants) {
    const auto account = std::make_shared<Account>(Account{grant});
    const auto old = previous.by_name_.find(grant.name);
    if (old != previous.by_name_.end() && old->second->grant.quota == grant.quota) {
      account->quota = old->second->quota;
    } else if (grant.quota > 0) {
      account->quota = std::make_shared<Quota>(grant.quota);
    }
    by_name_[grant.name] = account;
    for (const Identity& identity : grant.identities) by_identity_[identity] = account;
  }
}

Caller Access::Identify(const Peer& peer) const {
  for (const Identity& identity : peer.identities) {
    if (const auto found = by_identity_.find(identity); found != by_identity_.end())
      return {found->second->grant.name, found->second->grant.name, true, found->second};
  }
  const bool has_grants = !by_name_.empty();
  if (peer.identities.empty()) return {peer.address, peer.host, has_grants};
  return {peer.identities.front().text, peer.identities.front().text, has_grants};
}

}  // namespace rnsign::server
