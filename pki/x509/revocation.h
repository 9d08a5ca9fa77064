// When and why a certificate was revoked (RFC 5280, section 5.3).
#pragma once

#include <absl/time/time.h>

#include <optional>

#include "core/status.h"

namespace rnsign::x509 {

// The numbers are the RFC's.
enum class Reason : uint8_t {
  kUnspecified = 0,
  kKeyCompromise = 1,
  kCaCompromise = 2,
  kAffiliationChanged = 3,
  kSuperseded = 4,
  kCessationOfOperation = 5,
  kCertificateHold = 6,
  kRemoveFromCrl = 8,  // Lifts a hold. No certificate stays revoked for it.
  kPrivilegeWithdrawn = 9,
  kAaCompromise = 10,
};

// As in "key_compromise".
std::string_view NameOf(Reason reason);
// That name, or the RFC's own "keyCompromise".
absl::StatusOr<Reason> ParseReason(std::string_view text);

constexpr bool IsCompromise(Reason reason) {
  return reason == Reason::kKeyCompromise || reason == Reason::kCaCompromise ||
         reason == Reason::kAaCompromise;
}

struct Revocation {
  bool operator==(const Revocation&) const = default;
  bool is_hold() const { return reason == Reason::kCertificateHold; }
  // Empty for an unspecified reason, which CRLs and responses leave out.
  std::string ReasonDer() const;
  // As in "revoked at 2030-01-31T23:59:59Z (superseded)".
  std::string Text() const;

  absl::Time time;
  Reason reason = Reason::kUnspecified;
  std::optional<absl::Time> invalid_since;
};

}  // namespace rnsign::x509
