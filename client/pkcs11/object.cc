#include "client/pkcs11/object.h"

namespace rnsign::pkcs11 {
namespace {

constexpr std::string_view kTrue("\1", sizeof(CK_BBOOL));
constexpr std::string_view kFalse("\0", sizeof(CK_BBOOL));

// The values of CKA_CERTIFICATE_CATEGORY.
constexpr CK_ULONG kOfTokenUser = 1;
constexpr CK_ULONG kOfAuthority = 2;

template <CK_ULONG kValue>
std::string_view Constant() {
  static constexpr CK_ULONG kStored = kValue;
  return View(&kStored, sizeof kStored);
}

}  // namespace

Object::Object(const ObjectRecord& record)
    : record_(record), bits_(record.bits), mechanisms_(record.algorithms) {}

std::optional<std::string_view> Object::Attribute(CK_ATTRIBUTE_TYPE type) const {
  switch (type) {
    case CKA_LABEL:
      return record_.label;
    case CKA_ID:
      return record_.id;
    case CKA_UNIQUE_ID:
      return record_.unique_id;
    case CKA_SUBJECT:
      return record_.subject;
    case CKA_PUBLIC_KEY_INFO:
      return record_.public_key_info;
    case CKA_START_DATE:
    case CKA_END_DATE:
      return "";
    case CKA_TOKEN:
      return kTrue;
    case CKA_PRIVATE:  // That is, no login is needed to see it.
    case CKA_MODIFIABLE:
    case CKA_COPYABLE:
    case CKA_DESTROYABLE:
      return kFalse;
    default:
      if (record_.kind == ObjectKind::kPrivateKey) return PrivateKeyAttribute(type);
      if (record_.kind == ObjectKind::kPublicKey) return PublicKeyAttribute(type);
      return CertificateAttribute(type);
  }
}

std::optional<std::string_view> Object::KeyAttribute(CK_ATTRIBUTE_TYPE type) const {
  switch (type) {
    case CKA_KEY_TYPE:
      return Constant<CKK_RSA>();
    case CKA_MODULUS:
      return record_.modulus;
    case CKA_MODULUS_BITS:
      return View(&bits_, sizeof bits_);
    case CKA_PUBLIC_EXPONENT:
      return record_.exponent;
    case CKA_ALLOWED_MECHANISMS:
      return View(mechanisms_.types().data(), mechanisms_.types().size_bytes());
    case CKA_KEY_GEN_MECHANISM:
      return Constant<CK_UNAVAILABLE_INFORMATION>();
    case CKA_DERIVE:
    case CKA_LOCAL:
      return kFalse;
    default:
      return std::nullopt;
  }
}

std::optional<std::string_view> Object::PrivateKeyAttribute(CK_ATTRIBUTE_TYPE type) const {
  switch (type) {
    case CKA_CLASS:
      return Constant<CKO_PRIVATE_KEY>();
    case CKA_SIGN:
    case CKA_SENSITIVE:
      return kTrue;
    case CKA_ALWAYS_SENSITIVE:  // These two are false because the key is in a file.
    case CKA_NEVER_EXTRACTABLE:
    case CKA_EXTRACTABLE:
    case CKA_ALWAYS_AUTHENTICATE:
    case CKA_DECRYPT:
    case CKA_SIGN_RECOVER:
    case CKA_UNWRAP:
    case CKA_WRAP_WITH_TRUSTED:
      return kFalse;
    default:
      return KeyAttribute(type);
  }
}

std::optional<std::string_view> Object::PublicKeyAttribute(CK_ATTRIBUTE_TYPE type) const {
  switch (type) {
    case CKA_CLASS:
      return Constant<CKO_PUBLIC_KEY>();
    case CKA_VERIFY:  // Its signatures may be verified, though not by this module.
      return kTrue;
    case CKA_ENCRYPT:
    case CKA_TRUSTED:
    case CKA_VERIFY_RECOVER:
    case CKA_WRAP:
      return kFalse;
    default:
      return KeyAttribute(type);
  }
}

std::optional<std::string_view> Object::CertificateAttribute(CK_ATTRIBUTE_TYPE type) const {
  switch (type) {
    case CKA_CLASS:
      return Constant<CKO_CERTIFICATE>();
    case CKA_CERTIFICATE_TYPE:
      return Constant<CKC_X_509>();
    case CKA_CERTIFICATE_CATEGORY:
      return record_.kind == ObjectKind::kCertificate ? Constant<kOfTokenUser>()
                                                      : Constant<kOfAuthority>();
    case CKA_VALUE:
      return record_.certificate;
    case CKA_ISSUER:
      return record_.issuer;
    case CKA_SERIAL_NUMBER:
      return record_.serial_number;
    case CKA_TRUSTED:
      return kFalse;
    default:
      return std::nullopt;
  }
}

bool Object::IsSensitive(CK_ATTRIBUTE_TYPE type) const {
  constexpr std::array kSecrets = {CKA_PRIVATE_EXPONENT, CKA_PRIME_1,    CKA_PRIME_2,
                                   CKA_EXPONENT_1,       CKA_EXPONENT_2, CKA_COEFFICIENT};
  return record_.kind == ObjectKind::kPrivateKey && std::ranges::count(kSecrets, type) > 0;
}

bool Object::Matches(std::span<const CK_ATTRIBUTE> wanted) const {
  return std::ranges::all_of(wanted, [this](const CK_ATTRIBUTE& attribute) {
    return Attribute(attribute.type) == View(attribute.pValue, attribute.ulValueLen);
  });
}

}  // namespace rnsign::pkcs11
