#include "pki/x509/path.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "pki/x509/distinguished_name.h"
#include "pki/x509/name_constraints.h"

namespace rnsign::x509 {
namespace {

using der::Sequence;
using der::Write;

// Neither owns what it lists.
void FreeList(STACK_OF(X509) * list) { sk_X509_free(list); }
void FreeOidList(STACK_OF(ASN1_OBJECT) * list) { sk_ASN1_OBJECT_free(list); }
using List = Owned<STACK_OF(X509), FreeList>;

// The extensions that Go lets a CA mark critical.
constexpr std::array kKnownToGo = {
    oid::kKeyUsage,        oid::kSubjectAltName,        oid::kBasicConstraints,
    oid::kNameConstraints, oid::kCrlDistributionPoints, oid::kPolicies,
    oid::kPolicyMappings,  oid::kPolicyConstraints,     oid::kExtendedKeyUsage,
    oid::kInhibitAnyPolicy};

struct Finding {
  size_t link;  // 0 is the CA.
  int error;    // An X509_V_ERR code.
};

struct Validation {
  CaCertificates links;
  std::vector<Finding> findings;
};

// An unsigned leaf of that CA. Path lengths and policies can be judged only with one in the path.
OpenSslCertificate StandInLeaf(const Certificate& ca, const std::vector<std::string>& policies) {
  const auto extension = [](std::string_view id, std::string_view items) {
    return Sequence(Write(der::kOid, id), Write(der::kOctetString, Sequence(items)));
  };
  std::string list, extensions = extension(oid::kBasicConstraints, "");
  for (const std::string& policy : policies) list += Sequence(Write(der::kOid, policy));
  if (!list.empty()) extensions += extension(oid::kPolicies, list);
  if (!ca.claims.key_id.empty())
    extensions += extension(oid::kAuthorityKeyId, Write(der::Field(0), ca.claims.key_id));
  const std::string algorithm = Identifier(Algorithm::kPs256);
  const std::string body = Sequence(
      Write(der::Group(0), Write(der::kInteger, "\2")), Write(der::kInteger, "\1"), algorithm,
      ca.claims.subject, Sequence(der::WriteTime(ca.not_before), der::WriteTime(ca.not_after)),
      Sequence(), ca.claims.public_key, Write(der::Group(3), Sequence(extensions)));
  return ToOpenSsl(Sequence(body, algorithm, der::Bits("")));
}

bool IsRoot(const CaCertificate& certificate) {
  return (X509_get_extension_flags(certificate.openssl.get()) & EXFLAG_SS) != 0;
}

// Notes each error above the leaf, and has OpenSSL go on.
int Note(int is_fine, X509_STORE_CTX* context) {
  const int depth = X509_STORE_CTX_get_error_depth(context);
  const int error = X509_STORE_CTX_get_error(context);
  const bool is_missing_issuer = error == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY;
  if (is_fine == 0 && depth > 0 && !is_missing_issuer) {
    static_cast<Validation*>(X509_STORE_CTX_get_app_data(context))
        ->findings.push_back({static_cast<size_t>(depth - 1), error});
  }
  return 1;
}

// The roots of the pool are trusted. Strictly is as Python 3.13 verifies.
Validation Validate(const CaCertificates::value_type& ca, const CaCertificates& pool,
                    absl::Time now, bool strictly) {
  // Others of its name are left out, so that the path starts with this one. Only a CA whose new key
  // was certified by its old key needs one of them.
  const bool is_rekeyed = ca->IsNamed(ca->fields.issuer) && !IsRoot(*ca);
  CaCertificates usable = {ca};
  std::ranges::copy_if(pool, std::back_inserter(usable), [&](const auto& other) {
    return !other->IsNamed(ca->fields.claims.subject) ||
           (is_rekeyed && other->fields.claims.public_key != ca->fields.claims.public_key);
  });
  const List roots(sk_X509_new_null()), others(sk_X509_new_null());
  for (const auto& each : usable)
    sk_X509_push((IsRoot(*each) ? roots : others).get(), each->openssl.get());

  Validation validation;
  const OpenSslCertificate leaf = StandInLeaf(ca->fields, {});
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  RNSIGN_CHECK(X509_STORE_CTX_init(context.get(), nullptr, leaf.get(), others.get()) == 1);
  X509_STORE_CTX_set0_trusted_stack(context.get(), roots.get());
  X509_STORE_CTX_set_app_data(context.get(), &validation);
  X509_STORE_CTX_set_verify_cb(context.get(), Note);
  X509_VERIFY_PARAM* options = X509_STORE_CTX_get0_param(context.get());
  X509_VERIFY_PARAM_set_time(options, absl::ToTimeT(now));
  // Without the first flag, the dates of a last link that is no root go unchecked.
  X509_VERIFY_PARAM_set_flags(options,
                              X509_V_FLAG_PARTIAL_CHAIN | (strictly ? X509_V_FLAG_X509_STRICT : 0));
  X509_VERIFY_PARAM_set_auth_level(options, strictly ? 2 : 0);
  const bool finished = X509_verify_cert(context.get()) == 1;

  const STACK_OF(X509)* chain = X509_STORE_CTX_get0_chain(context.get());
  for (int depth = 1; depth < sk_X509_num(chain); ++depth) {
    validation.links.push_back(*std::ranges::find(
        usable, sk_X509_value(chain, depth), [](const auto& each) { return each->openssl.get(); }));
  }
  if (!finished || validation.links.empty() || validation.links[0] != ca)
    return {{ca}, {{0, X509_V_ERR_INVALID_EXTENSION}}};
  return validation;
}

std::string CriticalExtensions(const Certificate& certificate) {
  std::vector<std::string> names;
  for (const Extension& extension : certificate.claims.extensions) {
    if (extension.is_critical && std::ranges::count(kKnownToGo, extension.oid) == 0)
      names.push_back(der::DescribeOid(extension.oid));
  }
  return absl::StrJoin(names, ", ");
}

std::string Explain(int error, const Certificate& link) {
  switch (error) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return "it expired at " + TimeText(link.not_after);
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return "it is not valid until " + TimeText(link.not_before);
    case X509_V_ERR_INVALID_CA:
      return link.claims.is_ca ? "its key usage lacks keyCertSign"
                               : "it is not a CA: its basic constraints lack CA:TRUE";
    case X509_V_ERR_PATH_LENGTH_EXCEEDED:
      return "its path length constraint does not allow so many CAs below it";
    case X509_V_ERR_UNHANDLED_CRITICAL_EXTENSION:
      return "it has a critical extension that verifiers do not know: " + CriticalExtensions(link);
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
      return "its signature does not verify under the key of its issuer";
    case X509_V_ERR_PERMITTED_VIOLATION:
    case X509_V_ERR_EXCLUDED_VIOLATION:
      return "its own names break the name constraints of a CA above it";
    case X509_V_ERR_CA_CERT_MISSING_KEY_USAGE:
      return "it has no key usage";
    case X509_V_ERR_INVALID_EXTENSION:
      return "its key or one of its extensions is malformed";
    default:
      return X509_verify_cert_error_string(error);
  }
}

std::string Blame(const CaCertificate& link, std::string_view cause) {
  return absl::StrCat(QuoteName(link.fields.claims.subject), ": ", cause);
}

bool GoCanRead(const X509_NAME* name) {
  for (int i = 0; i < X509_NAME_entry_count(name); ++i) {
    const ASN1_STRING* value = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, i));
    const int type = ASN1_STRING_type(value);
    const std::string_view text =
        AsText({ASN1_STRING_get0_data(value), static_cast<size_t>(ASN1_STRING_length(value))});
    if (type == V_ASN1_UNIVERSALSTRING || type == V_ASN1_BIT_STRING ||
        (type == V_ASN1_PRINTABLESTRING && !FirstOutside(text, " '()+,-./:=?*&").empty()))
      return false;
  }
  return true;
}

// Where Go or Java is stricter than OpenSSL. `issuer` is null for the last link.
absl::Status CheckForOthers(const CaCertificate& certificate, const CaCertificate* issuer) {
  const Certificate& link = certificate.fields;
  if (!GoCanRead(X509_get_subject_name(certificate.openssl.get())))
    return Invalid("Go cannot read a string of its name, for its type or a character in it");
  // A CA on a rare curve is so by choice, but tools pick a hash or a salt unasked.
  if (issuer != nullptr && SubjectKey::Read(issuer->fields.claims.public_key).ok() &&
      !IsCommonAlgorithm(link.parts.algorithm))
    return Invalid("Go does not take the hash or the PSS salt length of its signature");
  if (issuer != nullptr && issuer->fields.claims.subject != link.issuer)
    return Invalid("it writes its issuer's name in another case or string type than the issuer");
  if (!link.serial.empty() && AsBytes(link.serial)[0] >= 0x80)
    return Invalid("its serial number is negative");
  if (const std::string unknown = CriticalExtensions(link); !unknown.empty())
    return Invalid("Go does not know its critical extension ", unknown);
  if (const auto key = SubjectKey::Read(link.claims.public_key);
      key.ok() && key->kind == KeyKind::kRsaPss)
    return Invalid("Go cannot use a key that is marked for PSS");
  const Extension* extension = link.claims.Find(oid::kNameConstraints);
  if (extension == nullptr) return absl::OkStatus();
  RNSIGN_ASSIGN(const NameConstraints constraints, NameConstraints::Read(extension->value));
  return constraints.CheckReadable(extension->is_critical);
}

// Java takes a CA's common name for a host if it can, and holds it to the constraints of any CA but
// the root.
absl::Status CheckCommonName(const Claims& claims,
                             std::span<const CaCertificates::value_type> above) {
  const auto subject = DistinguishedName::Read(claims.subject).value_or(DistinguishedName());
  for (const auto& link : above) {
    const Extension* extension = link->fields.claims.Find(oid::kNameConstraints);
    if (extension == nullptr || IsRoot(*link)) continue;
    const auto constraints = NameConstraints::Read(extension->value).value_or(NameConstraints());
    for (const Attribute& attribute : subject.attributes) {
      if (attribute.oid != oid::kCommonName) continue;
      const std::optional<AltName> host = HostToJava(attribute.text);
      if (host && std::ranges::count(claims.names, host->tag, &AltName::tag) == 0 &&
          constraints.Forbids(*host))
        return Invalid("Java takes its common name for a host, which a CA above it does not allow");
    }
  }
  return absl::OkStatus();
}

// OpenSSL ends a path without a word where it cannot use the next certificate.
absl::Status CheckNoIssuerIsLeft(const CaCertificates& links, const CaCertificates& pool) {
  const Certificate& last = links.back()->fields;
  for (const auto& other : pool) {
    const auto has_its_key = [&](const auto& link) {
      return link->fields.claims.public_key == other->fields.claims.public_key &&
             link->IsNamed(other->fields.claims.subject);
    };
    if (!other->IsNamed(last.issuer) || std::ranges::any_of(links, has_its_key)) continue;
    const int error = X509_check_issued(other->openssl.get(), links.back()->openssl.get());
    const bool is_malformed =
        (X509_get_extension_flags(other->openssl.get()) & EXFLAG_INVALID) != 0;
    return Invalid(
        Blame(*links.back(), "it cannot be verified under the certificate of its issuer "),
        QuoteName(last.issuer), ", so that CA's constraints cannot be checked: ",
        Explain(is_malformed ? X509_V_ERR_INVALID_EXTENSION : error, other->fields));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Path> Path::Build(const CaCertificates::value_type& ca, const CaCertificates& pool,
                                 absl::Time now) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  const auto describe = [](const Validation& validation, const Finding& finding) {
    const CaCertificate& link = *validation.links.at(finding.link);
    return Blame(link, Explain(finding.error, link.fields));
  };
  // Certificates that are out of date count only where no root can be reached without them.
  CaCertificates usable = pool;
  std::erase_if(usable, [&](const auto& each) {
    return now < each->fields.not_before || now > each->fields.not_after;
  });
  if (!IsRoot(*Validate(ca, usable, now, /*strictly=*/false).links.back())) usable = pool;
  const Validation plain = Validate(ca, usable, now, /*strictly=*/false);
  if (!plain.findings.empty()) return Invalid(describe(plain, plain.findings.front()));
  Path path{plain.links, IsRoot(*plain.links.back())};
  if (!path.reaches_root) RNSIGN_TRY(CheckNoIssuerIsLeft(path.links, pool));

  const Validation strict = Validate(ca, usable, now, /*strictly=*/true);
  for (const Finding& finding : strict.findings) path.flaws.push_back(describe(strict, finding));
  for (size_t i = 0; i < path.links.size(); ++i) {
    const auto above = std::span(path.links).subspan(i + 1);
    absl::Status status = CheckForOthers(*path.links[i], above.empty() ? nullptr : above[0].get());
    status.Update(CheckCommonName(path.links[i]->fields.claims, above));
    if (!status.ok()) path.flaws.push_back(Blame(*path.links[i], status.message()));
  }
  return path;
}

absl::Status Path::CheckPolicies(const std::vector<std::string>& policies) const {
  const OpenSslCertificate leaf = StandInLeaf(links[0]->fields, policies);
  const List chain(sk_X509_new_null());
  sk_X509_push(chain.get(), leaf.get());
  for (const auto& link : links) sk_X509_push(chain.get(), link->openssl.get());
  // The last is taken for the trust anchor, whose own policies and constraints do not count.
  if (!reaches_root) sk_X509_push(chain.get(), links.back()->openssl.get());

  const Owned<STACK_OF(ASN1_OBJECT), FreeOidList> wanted(sk_ASN1_OBJECT_new_null());
  sk_ASN1_OBJECT_push(wanted.get(), OBJ_nid2obj(NID_any_policy));
  X509_POLICY_TREE* tree = nullptr;
  int is_explicit = 0;
  const int result = X509_policy_check(&tree, &is_explicit, chain.get(), wanted.get(), 0);
  X509_policy_tree_free(tree);
  ERR_clear_error();
  if (result == X509_PCY_TREE_VALID) return absl::OkStatus();
  if (result != X509_PCY_TREE_FAILURE) return Invalid("the chain's policies are malformed");
  return Invalid(
      "the chain's policy constraints require a policy that all its CAs have; name one in the "
      "profile's `policies`");
}

}  // namespace rnsign::x509
