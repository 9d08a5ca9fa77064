// Holding to one key. A version number cannot do that alone: it stands for two keys when the key's
// file is replaced, or when replicas have different files.
#pragma once

#include "core/status.h"
#include "core/text.h"
#include "signer/batch.h"

namespace rnsign {

// `reply` is a `SignedBatch` or a `PublicKeyInfo`. One with no fingerprint, from an older server,
// passes.
template <class Reply>
absl::Status CheckSameKey(const SignOptions& options, const Reply& reply) {
  if (options.key_fingerprint.empty() || reply.key_fingerprint.empty() ||
      reply.key_fingerprint == options.key_fingerprint)
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "key ", Quote(options.key), " version ", reply.key_version, " is now another key: its ",
      "fingerprint is ", Quote(reply.key_fingerprint), ", not ", Quote(options.key_fingerprint),
      "; give all replicas the same key files, and rotate by adding a version"));
}

inline absl::StatusOr<SignedBatch> IfSameKey(const SignOptions& options,
                                             absl::StatusOr<SignedBatch> reply) {
  if (reply.ok()) RNSIGN_TRY(CheckSameKey(options, *reply));
  return reply;
}

// Makes `options` name the version and the key of `reply`, unless they name another key already.
template <class Reply>
absl::Status HoldToKeyOf(const Reply& reply, SignOptions& options) {
  RNSIGN_TRY(CheckSameKey(options, reply));
  options.key_version = reply.key_version;
  if (options.key_fingerprint.empty()) options.key_fingerprint = reply.key_fingerprint;
  return absl::OkStatus();
}

}  // namespace rnsign
