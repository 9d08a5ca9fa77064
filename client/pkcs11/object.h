// A key or certificate of the token, and its attributes.
#pragma once

#include <optional>

#include "client/pkcs11/mechanisms.h"
#include "client/pkcs11/protocol.h"

namespace rnsign::pkcs11 {

// It never changes.
class Object {
 public:
  Object() = default;
  explicit Object(const ObjectRecord& record);

  const ObjectRecord& record() const { return record_; }
  bool is_key() const { return record_.kind <= ObjectKind::kPublicKey; }

  // The bytes of the attribute's value, if it has one that may be read.
  std::optional<std::string_view> Attribute(CK_ATTRIBUTE_TYPE type) const;
  // Whether the attribute is a part of the private key, which the module never has.
  bool IsSensitive(CK_ATTRIBUTE_TYPE type) const;
  bool Matches(std::span<const CK_ATTRIBUTE> wanted) const;

 private:
  std::optional<std::string_view> KeyAttribute(CK_ATTRIBUTE_TYPE type) const;
  std::optional<std::string_view> PrivateKeyAttribute(CK_ATTRIBUTE_TYPE type) const;
  std::optional<std::string_view> PublicKeyAttribute(CK_ATTRIBUTE_TYPE type) const;
  std::optional<std::string_view> CertificateAttribute(CK_ATTRIBUTE_TYPE type) const;

  ObjectRecord record_;
  CK_ULONG bits_ = 0;
  MechanismList mechanisms_;
};

}  // namespace rnsign::pkcs11
