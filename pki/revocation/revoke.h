// Revokes certificates in the record, or lifts their holds: all that were named, or none.
#pragma once

#include "pki/record/database.h"
#include "pki/x509/revocation.h"

namespace rnsign::revocation {

struct RevokeOptions {
  std::vector<std::string> targets;  // See `Targets`.
  std::vector<std::string>
      names;  // Each stands for all that have it, apart from the long replaced.
  std::vector<std::string> name_files, patterns;  // The same, a name a line; and with wildcards.
  bool with_same_key = false;  // Takes in each certificate that has the key of one of those.
  record::Id issuer = 0;       // If given, only its certificates are meant.
  x509::Reason reason = x509::Reason::kUnspecified;
  std::optional<absl::Time> invalid_since;
  bool dry_run = false;
};

struct Revoked {
  struct Certificate {
    record::Id id;
    bool is_changed;  // If not, it was as revoked as that already, or was not on hold.
  };

  std::vector<Certificate> certificates;  // In the record's order.
  std::vector<std::string> warnings;
};

// When it succeeds, the change is on the disk.
absl::StatusOr<Revoked> Revoke(record::Database& database, const RevokeOptions& options);

}  // namespace rnsign::revocation
