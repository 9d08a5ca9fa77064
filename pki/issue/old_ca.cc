#include "pki/issue/old_ca.h"

#include <openssl/x509v3.h>

#include <algorithm>
#include <set>

#include "pki/x509/distinguished_name.h"

namespace rnsign::issue {
namespace {

// Gives the file's size for none.
size_t IndexOfIssuer(const x509::CaCertificates& file, const x509::Certificate& certificate) {
  const auto pointer = [](const auto& each) { return each.get(); };
  return std::ranges::find(file, x509::FindIssuer(file, certificate), pointer) - file.begin();
}

absl::Status AddLimits(const x509::Claims& claims, OldIssuer& issuer) {
  RNSIGN_ASSIGN(x509::Purposes purposes, claims.ReadPurposes());
  // Some verifiers let a CA for any purpose issue for all.
  if (!purposes.empty() && std::ranges::count(purposes, oid::kAnyPurpose) == 0)
    issuer.purposes.push_back(std::move(purposes));
  if (const x509::Extension* extension = claims.Find(oid::kNameConstraints)) {
    RNSIGN_ASSIGN(issuer.constraints.emplace_back(), x509::NameConstraints::Read(extension->value));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OldCa> OldCa::Load(const std::filesystem::path& path, const Findings& findings) {
  OldCa ca;
  RNSIGN_ASSIGN(ca.certificates, x509::LoadCaCertificates(path));
  const x509::CaCertificates& file = ca.certificates;
  std::vector<size_t> parents;
  for (const auto& each : file) parents.push_back(IndexOfIssuer(file, each->fields));
  for (size_t i = 0; i < file.size(); ++i) {
    OldIssuer& issuer = ca.issuers.emplace_back();
    if (X509_check_ca(file[i]->openssl.get()) == 0)
      issuer.fault = Invalid("its issuer in --old-ca-cert is not a CA");
    if (parents[i] == file.size()) {
      findings.Warn("--old-ca-cert lacks the certificate of ",
                    x509::QuoteName(file[i]->fields.issuer), " that signed ",
                    x509::QuoteName(file[i]->fields.claims.subject),
                    ", so a renewal may gain a name or a purpose that was ruled out from there up");
    }
    std::set<size_t> seen;
    for (size_t link = i; link < file.size() && seen.insert(link).second; link = parents[link])
      issuer.fault.Update(Annotate(AddLimits(file[link]->fields.claims, issuer), "its old CA"));
  }
  return ca;
}

const OldIssuer* OldCa::IssuerOf(const x509::Certificate& certificate) const {
  const size_t index = IndexOfIssuer(certificates, certificate);
  return index < issuers.size() ? &issuers[index] : nullptr;
}

}  // namespace rnsign::issue
