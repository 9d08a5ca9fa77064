#include "pki/issue/authority.h"

#include <algorithm>
#include <set>

#include "core/file.h"
#include "core/hash.h"
#include "core/keys/armor.h"
#include "core/text.h"

namespace rnsign::issue {
namespace {

using x509::Certificate;

constexpr size_t kMaxCaCertificates = 256;

bool HasKey(const Certificate& certificate, const PublicKey& key) {
  const auto own = x509::SubjectKey::Read(certificate.claims.public_key);
  return own.ok() && own->is_rsa() && FromBigEndian(AsBytes(own->modulus)) == key.modulus() &&
         FromBigEndian(AsBytes(own->exponent)) == key.exponent();
}

bool IsIssuerOf(const Certificate& issuer, const Certificate& certificate) {
  if (issuer.claims.subject != certificate.issuer) return false;
  const auto key = x509::SubjectKey::Read(issuer.claims.public_key);
  return key.ok() && x509::Verify(certificate.parts, *key).ok();
}

absl::Status CheckCanIssue(const Certificate& ca, absl::Time now) {
  if (!ca.claims.is_ca) return Invalid("it is not a CA: its basic constraints lack CA:TRUE");
  if ((ca.claims.key_usage.value_or(0xff) & x509::Claims::kKeyCertSign) == 0)
    return Invalid("it is not a CA that signs certificates: its key usage lacks keyCertSign");
  if (ca.not_after <= now) return Invalid("it expired at ", TimeText(ca.not_after));
  if (ca.not_before > now) return Invalid("it is not valid until ", TimeText(ca.not_before));
  return absl::OkStatus();
}

absl::StatusOr<Authority> ChooseAuthority(const CertificateFile& file, const PublicKey& key,
                                          absl::Time now) {
  const std::vector<Certificate>& all = file.certificates();
  const auto index = [&](auto found) { return static_cast<size_t>(found - all.begin()); };
  const auto own =
      std::ranges::find_if(all, [&](const Certificate& each) { return HasKey(each, key); });
  if (own == all.end()) return Invalid("it does not match the signing key");
  RNSIGN_TRY(CheckCanIssue(*own, now));

  Authority authority{file, *own, Sha256Hex(file.der(index(own))), std::string(own->claims.key_id)};
  if (authority.key_id.empty())
    authority.key_id = KeyIdOf(*x509::SubjectKey::Read(own->claims.public_key));
  std::set<size_t> seen;
  for (auto link = own; link != all.end() && seen.insert(index(link)).second;) {
    authority.chain_pem += x509::CertificatePem(file.der(index(link)));
    if (!link->claims.name_constraints.empty()) {
      RNSIGN_ASSIGN(authority.constraints.emplace_back(),
                    x509::NameConstraints::Read(link->claims.name_constraints));
    }
    link =
        std::ranges::find_if(all, [&](const Certificate& each) { return IsIssuerOf(each, *link); });
  }
  return authority;
}

std::string CaLabel(const std::filesystem::path& path) {
  return "CA certificate " + Quote(path.native());
}

}  // namespace

absl::StatusOr<CertificateFile> CertificateFile::Load(const std::filesystem::path& path) {
  RNSIGN_ASSIGN(const SecretBytes bytes, ReadSmallFile(path));
  const auto objects = Unarmor(bytes);
  RNSIGN_TRY(Annotate(objects.status(), CaLabel(path)));
  if (objects->size() > kMaxCaCertificates)
    return Invalid(CaLabel(path), ": it holds more than ", kMaxCaCertificates, " objects");
  CertificateFile file;
  for (const ArmoredObject& object : *objects) {
    const absl::Status status =
        object.der.ok() ? Certificate::Read(AsText(*object.der)).status() : object.der.status();
    if (status.ok()) {
      file.certificates_.push_back(
          *Certificate::Read(file.ders_->emplace_back(AsText(*object.der))));
    } else if (object.label.ends_with("CERTIFICATE")) {
      // A damaged link could hide name constraints.
      return Annotate(status, absl::StrCat(CaLabel(path), " line ", object.line));
    }
  }
  if (file.certificates_.empty()) return Invalid(CaLabel(path), ": it holds no certificate");
  return file;
}

absl::Status CertificateFile::CheckIssued(const Certificate& certificate) const {
  const auto issued_it = [&](const Certificate& ca) { return IsIssuerOf(ca, certificate); };
  if (std::ranges::any_of(certificates_, issued_it)) return absl::OkStatus();
  return Invalid("it was not issued by the old CA: its issuer or its signature does not match");
}

absl::StatusOr<Authority> Authority::Load(const std::filesystem::path& path, const PublicKey& key,
                                          absl::Time now) {
  RNSIGN_ASSIGN(const CertificateFile file, CertificateFile::Load(path));
  absl::StatusOr<Authority> authority = ChooseAuthority(file, key, now);
  RNSIGN_TRY(Annotate(authority.status(), CaLabel(path)));
  return authority;
}

std::string KeyIdOf(const x509::SubjectKey& key) { return HashOf(Hash::kSha1, key.material); }

std::string TimeText(absl::Time time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

}  // namespace rnsign::issue
