// Puts certificates in the record. All of this needs a writing transaction.
#pragma once

#include "pki/record/database.h"
#include "pki/record/summary.h"

namespace rnsign::record {

struct Added {
  enum class As : uint8_t { kNew, kCompleted, kKnown };  // Completed: it was only in an index.

  Id id;
  As as;
};

// The job that issued a certificate, the number of its request there, and the serial that it
// renews.
struct Origin {
  std::optional<Id> job;
  std::optional<size_t> index;
  std::string_view renews;
};

// Fails with ALREADY_EXISTS, and changes nothing, if its issuer's serial is another certificate's.
absl::StatusOr<Added> Add(Database& database, const Summary& certificate,
                          const Origin& origin = {});

// A certificate keeps its first renewal.
absl::Status MarkRenewed(Database& database, Id old, Id renewal);
// The same for each that an imported one renews, whichever of the two came first.
absl::Status MarkAllRenewed(Database& database);

}  // namespace rnsign::record
