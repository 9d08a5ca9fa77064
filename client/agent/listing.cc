#include "client/agent/listing.h"

#include <set>

#include "core/hash.h"
#include "core/keys/certificate_chain.h"
#include "core/keys/key_file.h"
#include "core/text.h"

namespace rnsign::agent {
namespace {

using pkcs11::ObjectKind;
using pkcs11::ObjectRecord;
using pkcs11::Write;

// As long as the SHA-1 that most tokens use, since some programs make room for no more.
constexpr size_t kIdBytes = 20;

// Programs store it, so it must stay as it is. It covers the label because Java refuses a token on
// which two private keys share an ID.
std::string IdOf(std::string_view label, uint32_t version, std::string_view der) {
  std::string parts;
  Write(parts, label);
  Write(parts, version);
  Write(parts, der);
  return HashOf(Hash::kSha256, parts).substr(0, kIdBytes);
}

std::string BigEndian(const BigInt& number) {
  std::string bytes(CeilDiv(BitLength(number), 8), '\0');
  ToBigEndian(number, {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()});
  return bytes;
}

template <class T>
std::string DerOf(int (*encode)(const T*, uint8_t**), const T* value) {
  std::string der(std::max(encode(value, nullptr), 0), '\0');
  auto* cursor = reinterpret_cast<uint8_t*>(der.data());
  if (!der.empty()) encode(value, &cursor);
  return der;
}

// As in "CN=Example Root,O=Example", in ASCII.
std::string TextOf(const X509_NAME* name) {
  return WrittenBy<std::string>(
      [&](BIO* out) { X509_NAME_print_ex(out, name, 0, XN_FLAG_RFC2253); });
}

class ListingWriter {
 public:
  absl::Status Add(const OfferedVersion& offered);
  absl::StatusOr<Listing> Finish() const;

 private:
  // Without a label, it is an issuer's.
  void AddCertificate(const std::string& der, const std::string& label, const std::string& id);
  void AddRecord(ObjectRecord record);

  std::string records_;
  std::set<std::string> issuers_;
  size_t versions_ = 0;
  size_t private_keys_ = 0;
};

absl::Status ListingWriter::Add(const OfferedVersion& offered) {
  const PublicKeyInfo& version = offered.version;
  RNSIGN_ASSIGN(const PublicKey key,  // The server's operator has allowed it.
                ParsePublicKey(AsBytes(version.pem), {.allow_weak_keys = true}));
  CertificateChain chain;
  if (!version.certificate_pem.empty()) {
    RNSIGN_ASSIGN(chain, ParseCertificateChain(AsBytes(version.certificate_pem), key));
  }
  const std::string der = key.Der(), id = IdOf(offered.label, version.key_version, der);
  const std::string modulus = BigEndian(key.modulus()), exponent = BigEndian(key.exponent());
  ObjectRecord record{.kind = ObjectKind::kPrivateKey,
                      .label = offered.label,
                      .id = id,
                      .key = {offered.key->name, version.key_version, version.key_fingerprint},
                      .bits = static_cast<uint32_t>(key.bits()),
                      .modulus = modulus,
                      .exponent = exponent,
                      .public_key_info = der};
  for (const Algorithm algorithm : offered.key->algorithms) {
    if (key.Allows(algorithm).ok()) record.algorithms |= 1U << static_cast<int>(algorithm);
  }
  if (!offered.key->is_read_only) {
    AddRecord(record);
    ++private_keys_;
  }
  record.kind = ObjectKind::kPublicKey;
  AddRecord(record);
  ++versions_;

  if (chain.empty()) return absl::OkStatus();
  AddCertificate(chain.front(), offered.label, id);
  for (const std::string& issuer : std::span(chain).subspan(1)) {
    if (issuers_.insert(issuer).second) AddCertificate(issuer, "", IdOf("", 0, issuer));
  }
  return absl::OkStatus();
}

void ListingWriter::AddCertificate(const std::string& der, const std::string& label,
                                   const std::string& id) {
  const OpenSslCertificate certificate = ToOpenSsl(der);
  RNSIGN_CHECK(certificate != nullptr);
  const X509* fields = certificate.get();
  const X509_NAME* subject = X509_get_subject_name(fields);
  AddRecord({.kind = label.empty() ? ObjectKind::kIssuerCertificate : ObjectKind::kCertificate,
             .label = label.empty() ? TextOf(subject) : label,
             .id = id,
             .public_key_info = DerOf<X509_PUBKEY>(i2d_X509_PUBKEY, X509_get_X509_PUBKEY(fields)),
             .certificate = der,
             .subject = DerOf(i2d_X509_NAME, subject),
             .issuer = DerOf<X509_NAME>(i2d_X509_NAME, X509_get_issuer_name(fields)),
             .serial_number = DerOf(i2d_ASN1_INTEGER, X509_get0_serialNumber(fields))});
}

void ListingWriter::AddRecord(ObjectRecord record) {
  std::string fields;
  Write(fields, record);
  const std::string unique_id = Sha256Hex(std::exchange(fields, "")).substr(0, 32);
  record.unique_id = unique_id;
  Write(fields, record);
  Write(records_, std::string_view(fields));
}

absl::StatusOr<Listing> ListingWriter::Finish() const {
  const std::string id = HashOf(Hash::kSha256, records_);
  std::string answer;
  Write(answer, std::string_view(id));
  if (answer.append(records_).size() + pkcs11::kNumberBytes > pkcs11::kMaxReplyBytes) {
    return absl::OutOfRangeError(absl::StrCat("the keys and certificates come to more than ",
                                              pkcs11::kMaxReplyBytes >> 20,
                                              " MiB; name those that are needed with --key"));
  }
  return Listing{id, ReplyWith(answer), versions_, private_keys_};
}

}  // namespace

absl::StatusOr<Listing> Listing::Of(std::span<const OfferedVersion> versions) {
  ListingWriter writer;
  absl::Status flaw;
  for (const OfferedVersion& version : versions)
    flaw.Update(Annotate(writer.Add(version), "key " + Quote(version.label)));
  RNSIGN_ASSIGN(Listing listing, writer.Finish());
  listing.flaw = flaw;
  return listing;
}

}  // namespace rnsign::agent
