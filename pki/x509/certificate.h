// The fields of a certificate (RFC 5280) or a request (RFC 2986), as views of its DER. Reading one
// checks its shape alone.
#pragma once

#include <vector>

#include "core/date.h"
#include "pki/x509/alt_name.h"
#include "pki/x509/signature.h"
#include "pki/x509/usage.h"

namespace rnsign::x509 {

// Of a certificate or a request. Real ones with hundreds of names stay under a quarter of this.
inline constexpr size_t kMaxObjectBytes = size_t{64} << 10;

struct Extension {
  std::string_view oid;
  bool is_critical;
  std::string_view value;
};

// Whole DER, as is the next.
std::string WriteExtension(std::string_view oid, bool is_critical, std::string_view value);
// One whose value is a sequence of `items`. Nothing, if there are none.
std::string WriteListExtension(std::string_view oid, std::string_view items,
                               bool is_critical = false);

// Gives a reader of the fields of the part that is signed.
der::Reader TakeSigned(der::Reader whole, Signed& parts);

// What both say of their subject.
struct Claims {
  // Null if there is none.
  const Extension* Find(std::string_view oid) const;
  absl::StatusOr<Purposes> ReadPurposes() const;

  std::string_view subject;     // Whole DER, as is the next.
  std::string_view public_key;  // The SubjectPublicKeyInfo.
  std::vector<Extension> extensions;
  // The rest is read from those.
  std::vector<AltName> names;
  bool is_ca = false;
  std::optional<uint8_t> key_usage;  // Its first eight bits.
  std::string_view key_id;
};

struct Request {
  static absl::StatusOr<Request> Read(std::string_view der);

  Signed parts;
  bool has_right_version = false;
  Claims claims;
};

struct Certificate {
  static absl::StatusOr<Certificate> Read(std::string_view der);

  // Empty if it states none that can be read.
  std::string_view AuthorityKeyId() const;

  Signed parts;
  std::string_view serial;
  std::string_view issuer;
  absl::Time not_before, not_after;
  Claims claims;
};

inline constexpr std::string_view kPemBegin = "-----BEGIN CERTIFICATE-----\n";

// The lines between BEGIN and END. A long object may come in pieces of any number of whole lines.
inline constexpr size_t kPemLineBytes = 48;
void AppendPemLines(std::string_view der, std::string& pem);
std::string Pem(std::string_view label, std::string_view der);
inline std::string CertificatePem(std::string_view der) { return Pem("CERTIFICATE", der); }

}  // namespace rnsign::x509
