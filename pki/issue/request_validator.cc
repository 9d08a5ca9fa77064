#include "pki/issue/request_validator.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "core/text.h"
#include "pki/x509/oids.h"

namespace rnsign::issue {
namespace {

using x509::AltName;
using x509::Claims;
using x509::DistinguishedName;
using x509::SubjectKey;

absl::StatusOr<SubjectKey> ReadKey(const Claims& claims, const Profile& profile) {
  RNSIGN_ASSIGN(const SubjectKey key, SubjectKey::Read(claims.public_key));
  const size_t least = key.is_rsa() ? profile.min_rsa_bits : profile.min_ec_bits;
  // Some generators leave a modulus one bit short.
  if (key.bits + size_t{key.is_rsa()} >= least) return key;
  return Invalid("its key has ", key.bits, " bits, and the profile needs at least ", least);
}

// The common names that a client could take for a host or an address.
std::vector<AltName> HostsIn(const DistinguishedName& subject, bool single_labels) {
  std::vector<AltName> hosts;
  for (const auto& [type, text, rdn] : subject.attributes) {
    if (type != oid::kCommonName) continue;
    if (const auto address = x509::ParseIpAddress(text)) {
      hosts.push_back({AltName::kIp, *address});
    } else if (x509::IsHostName(text) && (single_labels || absl::StrContains(text, '.'))) {
      hosts.push_back({AltName::kDns, text});
    }
  }
  return hosts;
}

// Verifiers read names out of the subject too, so those are held to the same limits.
absl::Status CheckLimits(const RequestValidator& validator, const Claims& claims,
                         const DistinguishedName& subject) {
  const auto check_profile = [&](const AltName& name) {
    const auto& allowed = validator.profile.allowed_names;
    const auto contains = [&](const x509::Subtree& subtree) { return Contains(subtree, name); };
    if (!allowed || std::ranges::any_of(*allowed, contains)) return absl::OkStatus();
    return Invalid("the profile does not allow the name ", Quote(name.Text()));
  };
  const auto check_ca = [&](const AltName& name) {
    const auto allows = [&](const x509::NameConstraints& each) { return each.Allows(name); };
    if (std::ranges::all_of(validator.authority.constraints, allows)) return absl::OkStatus();
    return Invalid("the CA's name constraints do not allow ", Quote(name.Text()));
  };
  std::vector<AltName> names = claims.names;
  for (const auto& [type, text, rdn] : subject.attributes) {
    if (type == oid::kEmailAddress) names.push_back({AltName::kEmail, text});
  }
  for (const AltName& name : names) {
    RNSIGN_TRY(check_profile(name));
    RNSIGN_TRY(check_ca(name));
  }
  const bool has_host = std::ranges::count(names, AltName::kDns, &AltName::tag) > 0;
  for (const AltName& name : HostsIn(subject, /*single_labels=*/false)) {
    RNSIGN_TRY(check_profile(name));
    if (has_host) continue;
    RNSIGN_TRY(check_ca(name));
    // OpenSSL takes an IPv4 address there for a host name too.
    if (name.tag == AltName::kIp && name.value.size() == 4)
      RNSIGN_TRY(check_ca({AltName::kDns, name.Text().substr(std::strlen("IP:"))}));
  }
  if (subject.attributes.empty()) return absl::OkStatus();
  return check_ca({AltName::kDirectory, std::string(claims.subject)});
}

absl::Status Accept(const RequestValidator& validator, Claims claims, const SubjectKey& key,
                    Entry& entry) {
  const auto subject = DistinguishedName::Read(claims.subject);
  RNSIGN_TRY(Annotate(subject.status(), "its subject"));
  entry.subject = subject->Text();
  const bool for_servers =
      std::ranges::count(validator.profile.extended_key_usage, oid::kServerAuth) > 0;
  if (claims.names.empty()) claims.names = HostsIn(*subject, /*single_labels=*/for_servers);
  if (claims.names.empty() && subject->attributes.empty())
    return Invalid("it has an empty subject and no alternative names");
  if (claims.names.empty() && for_servers)
    entry.warnings.emplace_back(
        "it names no host, so TLS clients will not accept it from a server");
  for (const AltName& name : claims.names) {
    RNSIGN_TRY(name.Check());
    entry.names.push_back(name.Text());
  }
  RNSIGN_TRY(CheckLimits(validator, claims, *subject));
  return validator.form.Fill(claims, key, entry);
}

absl::Status ValidateRequest(const RequestValidator& validator, std::string_view der,
                             Entry& entry) {
  const auto request = x509::Request::Read(der);
  if (!request.ok() && x509::Certificate::Read(der).ok())
    return Invalid("it is a certificate, not a request; see --renew");
  RNSIGN_TRY(request.status());
  const Claims& claims = request->claims;
  RNSIGN_ASSIGN(const SubjectKey key, ReadKey(claims, validator.profile));
  RNSIGN_ASSIGN(const Hash hash, x509::Verify(request->parts, key));
  if (hash == Hash::kSha1) entry.warnings.emplace_back("the request is signed with SHA-1");
  if (!request->has_right_version)
    entry.warnings.emplace_back("the request's version field is not 0");
  if (claims.is_ca || (claims.key_usage.value_or(0) & Claims::kKeyCertSign) != 0)
    entry.warnings.emplace_back("it asks to be a CA, and gets a leaf certificate");
  return Accept(validator, claims, key, entry);
}

absl::Status ValidateCertificate(const RequestValidator& validator, std::string_view der,
                                 Entry& entry) {
  const auto old = x509::Certificate::Read(der);
  if (!old.ok() && x509::Request::Read(der).ok())
    return Invalid("it is a request, and --renew takes certificates");
  RNSIGN_TRY(old.status());
  const auto is_it = [&](const x509::Certificate& ca) { return ca.parts.body == old->parts.body; };
  if (std::ranges::any_of(validator.old_ca->certificates(), is_it)) {
    entry.Reject("it is one of the old CA's own certificates", Outcome::kSkipped);
    return absl::OkStatus();
  }
  if (old->claims.is_ca) return Invalid("it is a CA's certificate, and only leaves are renewed");
  RNSIGN_TRY(validator.old_ca->CheckIssued(*old));
  if (old->not_after < validator.now)
    entry.warnings.push_back("it expired at " + TimeText(old->not_after));
  RNSIGN_ASSIGN(const SubjectKey key, ReadKey(old->claims, validator.profile));
  return Accept(validator, old->claims, key, entry);
}

}  // namespace

void RequestValidator::Validate(Entry& entry) const {
  if (entry.outcome != Outcome::kIssued) return;
  const std::string der = std::exchange(entry.der, {});
  const absl::Status status = old_ca != nullptr ? ValidateCertificate(*this, der, entry)
                                                : ValidateRequest(*this, der, entry);
  if (status.ok()) return;
  entry.warnings.clear();
  entry.Reject(status.message());
}

}  // namespace rnsign::issue
