// Certificate revocation lists (RFC 5280, section 5).
#pragma once

#include <absl/functional/function_ref.h>

#include "core/big_int.h"
#include "pki/x509/revocation.h"
#include "pki/x509/signature.h"

namespace rnsign::x509 {

// All that a CRL says but its entries.
struct CrlHeading {
  std::string issuer;  // Whole DER.
  std::string authority_key_id;
  BigInt number;  // 0 if it has none.
  absl::Time this_update, next_update;
};

// Views of its DER. Of the heading it reads the issuer, the number and the first time.
struct Crl {
  static absl::StatusOr<Crl> Read(std::string_view der);

  // Refuses an entry with a critical extension, such as one that names another issuer.
  absl::Status ForEachEntry(
      absl::FunctionRef<absl::Status(std::string_view serial, const Revocation&)> visit) const;

  Signed parts;
  CrlHeading heading;
  std::string_view entries;
};

// RFC 5280 allows 20 bytes.
inline bool FitsCrl(const BigInt& number) { return number >= 0 && BitLength(number) < 160; }

// A list can have tens of megabytes, so each step works on the one copy in place.
void AppendCrlEntry(std::string_view serial, const Revocation& revocation, std::string& entries);
// Gives the part that is signed.
std::string CrlBody(const CrlHeading& heading, Algorithm algorithm, std::string entries);
std::string SignedCrl(std::string body, Algorithm algorithm, std::string_view signature);

}  // namespace rnsign::x509
