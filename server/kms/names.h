// The text in Cloud KMS requests: resource names, list filters and list orders.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/status.h"

namespace rnsign::server {

// projects/P/locations/L/keyRings/R[/cryptoKeys/K[/cryptoKeyVersions/V]], for any P, L and R.
struct KmsName {
  enum class Level : uint8_t { kKeyRing = 3, kKey, kVersion };  // Counts the identifiers.

  static absl::StatusOr<KmsName> Parse(std::string_view text, Level level);

  std::string key;
  uint32_t version = 0;
};

// What a filter can ask of a key or a version, such as {"state", "ENABLED"}.
using KmsFields = std::map<std::string, std::string, std::less<>>;

// Tests such as `state=ENABLED`, `state!=DISABLED` and `name:tokens`, joined by AND and OR and
// negated by NOT. As in Google's filters, OR binds more tightly than AND. There are no brackets.
// A * in a value stands for any text, and `FIELD:*` asks whether the field is set.
class KmsFilter {
 public:
  // `example` has the fields that may be named.
  static absl::StatusOr<KmsFilter> Parse(std::string_view text, const KmsFields& example);

  // Needs: the same fields as the example.
  bool Matches(const KmsFields& fields) const;

 private:
  struct Test {
    std::string field, value;
    bool is_substring = false;
    bool is_negated = false;
  };

  std::vector<std::vector<Test>> clauses_;  // Each needs one test to hold.
};

// Reads "", "name", "name asc" or "name desc".
absl::StatusOr<bool> IsDescending(std::string_view order_by);

}  // namespace rnsign::server
