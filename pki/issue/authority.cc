#include "pki/issue/authority.h"

#include <absl/strings/str_join.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "pki/x509/distinguished_name.h"

namespace rnsign::issue {
namespace {

using x509::CaCertificate;
using x509::CaCertificates;
using x509::Certificate;
using x509::QuoteName;

absl::Status CheckCanIssue(const Certificate& ca, absl::Time now) {
  if (!ca.claims.is_ca) return Invalid("it is not a CA: its basic constraints lack CA:TRUE");
  if ((ca.claims.key_usage.value_or(0xff) & x509::kKeyCertSign) == 0)
    return Invalid("it is not a CA that signs certificates: its key usage lacks keyCertSign");
  if (ca.not_after <= now) return Invalid("it expired at ", TimeText(ca.not_after));
  if (ca.not_before > now) return Invalid("it is not valid until ", TimeText(ca.not_before));
  return absl::OkStatus();
}

// The certificate may mark the key for PSS alone, whatever the key's own file says.
absl::Status CheckAlgorithm(const CaCertificate& ca, Algorithm algorithm) {
  const EVP_PKEY* certified = X509_get0_pubkey(ca.openssl.get());
  if (certified == nullptr) return Invalid("OpenSSL cannot read its key");
  RNSIGN_ASSIGN(const PublicKey key, PublicKey::FromOpenSsl(*certified));
  return key.Allows(algorithm);
}

// A self-signed twin of an intermediate, as keytool leaves one, is a last resort. If none is valid,
// gives the fault of the one that came nearest.
absl::StatusOr<x509::Path> ChoosePath(const CaCertificates& own, const CaCertificates& file,
                                      Algorithm algorithm, absl::Time now) {
  absl::Status own_fault, path_fault;
  std::optional<x509::Path> first_valid;
  for (const auto& candidate : own) {
    absl::Status status = CheckCanIssue(candidate->fields, now);
    if (status.ok()) status = CheckAlgorithm(*candidate, algorithm);
    if (!status.ok()) {
      if (own_fault.ok() || candidate->fields.not_after > now) own_fault = status;
      continue;
    }
    absl::StatusOr<x509::Path> path = x509::Path::Build(candidate, file, now);
    if (path.ok() && path->reaches_root && path->links.size() > 1) return path;
    if (path.ok() && !first_valid) first_valid = *path;
    path_fault.Update(Annotate(path.status(), "its chain is not valid"));
  }
  if (first_valid) return *first_valid;
  return path_fault.ok() ? own_fault : path_fault;
}

// The first rules follow only issuers whose names are the same bytes, and whose signatures rnsign
// itself can verify.
CaCertificates ChainOfFirstRules(const CaCertificates& own, const CaCertificates& file) {
  CaCertificates chain = {own.front()};
  while (true) {
    const auto next = std::ranges::find_if(file, [&](const auto& each) {
      const Certificate& last = chain.back()->fields;
      const auto key = x509::SubjectKey::Read(each->fields.claims.public_key);
      return each->fields.claims.subject == last.issuer && key.ok() &&
             x509::Verify(last.parts, *key).ok();
    });
    if (next == file.end() || std::ranges::count(chain, *next) > 0) return chain;
    chain.push_back(*next);
  }
}

void WarnAbout(const x509::Path& path, const CaCertificates& file, absl::Time now,
               const Findings& findings) {
  if (!path.flaws.empty()) {
    findings.Warn(
        "some strict clients, such as Python 3.13, Go or Java, will reject the CA's chain: ",
        absl::StrJoin(path.flaws, "; "));
  }
  if (!path.reaches_root) {
    findings.Warn("--ca-cert lacks the certificate of ",
                  QuoteName(path.links.back()->fields.issuer),
                  ", so the dates and constraints from there up are not checked");
  }
  std::vector<std::string> left_out;
  for (const auto& other : file) {
    const Certificate& fields = other->fields;
    const auto is_it = [&](const auto& link) { return link->der == other->der; };
    if (fields.claims.is_ca && fields.not_after > now && std::ranges::none_of(path.links, is_it))
      left_out.push_back(QuoteName(fields.claims.subject) + " from " + QuoteName(fields.issuer));
  }
  if (left_out.empty()) return;
  findings.Warn("the chain ends at ", QuoteName(path.links.back()->fields.claims.subject),
                ", and leaves out these certificates of --ca-cert, with any constraints in them: ",
                JoinSome(left_out));
}

absl::Status AddConstraints(const CaCertificate& link, bool is_binding, Authority& authority) {
  const x509::Extension* extension = link.fields.claims.Find(oid::kNameConstraints);
  if (extension == nullptr) return absl::OkStatus();
  std::string owner = QuoteName(link.fields.claims.subject);
  auto names = x509::NameConstraints::Read(extension->value);
  RNSIGN_TRY(Annotate(names.status(), owner));
  authority.constraints.push_back({*std::move(names), std::move(owner), is_binding,
                                   /*is_of_root=*/link.IsNamed(link.fields.issuer)});
  return absl::OkStatus();
}

absl::StatusOr<Authority> Choose(const CaCertificates& file, const PublicKey& key,
                                 Algorithm algorithm, absl::Time now, const Findings& findings) {
  CaCertificates own = file;
  std::erase_if(own, [&](const auto& each) { return !HasKey(each->fields, key); });
  if (own.empty()) return Invalid("it does not match the signing key");

  Authority authority;
  const absl::StatusOr<x509::Path> path = ChoosePath(own, file, algorithm, now);
  RNSIGN_TRY(findings.Object(path.status()));
  if (path.ok()) authority.path = *path;
  authority.chain = findings.rules == Rules::kCurrent ? path->links : ChainOfFirstRules(own, file);
  const Certificate& ca = authority.certificate();
  RNSIGN_TRY(CheckCanIssue(ca, now));

  authority.not_after = ca.not_after;
  for (const auto& link : authority.chain) {
    authority.chain_pem += x509::CertificatePem(link->der);
    RNSIGN_TRY(AddConstraints(*link, /*is_binding=*/true, authority));
    if (findings.rules == Rules::kCurrent)
      authority.not_after = std::min(authority.not_after, link->fields.not_after);
  }
  if (path.ok()) {
    WarnAbout(*path, file, now, findings);
    for (const auto& link : path->links) {
      if (std::ranges::count(authority.chain, link) == 0)
        RNSIGN_TRY(findings.Object(AddConstraints(*link, /*is_binding=*/false, authority)));
    }
  }
  for (const auto& other : file) {
    const x509::Claims& claims = other->fields.claims;
    if (!claims.is_ca || authority.chain.front()->IsNamed(claims.subject) ||
        FindIssuer({authority.chain.front()}, other->fields) == nullptr ||
        std::ranges::count(authority.chain, other) > 0)
      continue;
    authority.is_at_foot = Invalid("--ca-cert is the chain of ", QuoteName(claims.subject),
                                   ", and the key is that of ", QuoteName(ca.claims.subject),
                                   " above it. Give the key and the chain of the same CA");
  }
  authority.key_id = KeyIdOf(ca);
  if (const auto name = x509::DistinguishedName::Read(ca.claims.subject); name.ok())
    authority.subject = name->Text();
  return authority;
}

}  // namespace

absl::StatusOr<Authority> Authority::Load(const std::filesystem::path& path, const PublicKey& key,
                                          Algorithm algorithm, absl::Time now,
                                          const Findings& findings) {
  RNSIGN_ASSIGN(const CaCertificates file, x509::LoadCaCertificates(path));
  absl::StatusOr<Authority> authority = Choose(file, key, algorithm, now, findings);
  RNSIGN_TRY(Annotate(authority.status(), x509::CaLabel(path)));
  return authority;
}

absl::Status Authority::CheckPurpose(std::string_view purpose) const {
  for (const auto& link : path ? path->links : chain) {
    const x509::Claims& claims = link->fields.claims;
    const absl::StatusOr<x509::Purposes> purposes = claims.ReadPurposes();
    if (!purposes.ok()) return Annotate(purposes.status(), QuoteName(claims.subject));
    if (x509::Covers(*purposes, purpose)) continue;
    return Invalid("the CA may not issue for the purpose ",
                   x509::NamePurposes({std::string(purpose)}), ", as the extended key usage of ",
                   QuoteName(claims.subject), " lists only ", x509::NamePurposes(*purposes));
  }
  return absl::OkStatus();
}

absl::Status Authority::CheckRoomForCa(size_t path_length) const {
  size_t below = 0;  // The CAs between a link and the new one.
  for (const auto& link : chain) {
    const int64_t limit = X509_get_pathlen(link->openssl.get());
    if (limit >= 0 && std::cmp_greater(below + 1 + path_length, limit)) {
      return Invalid("the path length of ", QuoteName(link->fields.claims.subject), " is ", limit,
                     ", which leaves no room for ",
                     std::cmp_less(below, limit)
                         ? absl::StrCat("a CA with a path length of ", path_length)
                         : "another CA");
    }
    below += size_t{!link->IsNamed(link->fields.issuer)};
  }
  return absl::OkStatus();
}

bool HasKey(const Certificate& certificate, const PublicKey& key) {
  const auto own = x509::SubjectKey::Read(certificate.claims.public_key);
  return own.ok() && own->is_rsa() && FromBigEndian(AsBytes(own->modulus)) == key.modulus() &&
         FromBigEndian(AsBytes(own->exponent)) == key.exponent();
}

std::string KeyIdOf(const Certificate& ca) {
  if (!ca.claims.key_id.empty()) return std::string(ca.claims.key_id);
  const auto key = x509::SubjectKey::Read(ca.claims.public_key);
  return key.ok() ? key->Id() : "";
}

}  // namespace rnsign::issue
