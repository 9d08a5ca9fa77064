// The record's revocations, and each issuer's CRL number.
#pragma once

#include "core/big_int.h"
#include "pki/record/database.h"
#include "pki/x509/revocation.h"

namespace rnsign::record {

// What becomes of a certificate that is revoked as `wanted`. A revocation only ever grows graver: a
// hold gives way to any other reason, an unspecified reason to a specified one, and any to a
// compromise. It keeps its first time, and the earliest date of invalidity.
// Needs: `wanted` is not the lifting of a hold.
x509::Revocation Combine(const std::optional<x509::Revocation>& had,
                         const x509::Revocation& wanted);

// With none, it lifts a hold.
absl::Status SetRevocation(Database& database, Id certificate,
                           const std::optional<x509::Revocation>& revocation);

// In the order of their serials. It leaves out those that were both revoked and expired before
// `listed_at`, since RFC 5280 asks only that one CRL after a certificate's end should have it.
absl::Status ForEachRevocation(
    Database& database, Id issuer, std::optional<absl::Time> listed_at,
    absl::FunctionRef<void(std::string_view serial, const x509::Revocation&)> visit);
absl::StatusOr<size_t> CountRevocations(Database& database, Id issuer);

// The last that was taken.
absl::StatusOr<BigInt> CrlNumberOf(Database& database, Id issuer);
// Never lowers it. Needs: a writing transaction.
absl::Status RaiseCrlNumber(Database& database, Id issuer, const BigInt& number);

}  // namespace rnsign::record
