// What certificates say. A request supplies only a subject, its names, a key, and the extensions
// that a profile lists.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "pki/issue/allowed_name.h"
#include "pki/issue/fixed_subject.h"
#include "pki/issue/lifetime.h"
#include "pki/x509/usage.h"

namespace rnsign::issue {

inline constexpr size_t kMaxPathLength = 100;

struct Profile {
  Lifetime lifetime = kOneYear;
  bool states_end = false;  // Whether its file, and not its base, says when that ends.
  x509::Usage usage;        // A key usage that does not suit a subject's key is left out.
  std::vector<std::string> policies, copy_extensions;  // Object identifiers.
  std::vector<std::string> crl_urls, ocsp_urls, issuer_urls;
  std::optional<std::vector<AllowedName>> allowed_names;  // By default, any.
  std::vector<FixedAttribute> fixed_subject;
  bool keep_usage = false;  // Whether a renewal has the old usage in place of `usage`.
  size_t min_rsa_bits = 2048;
  size_t min_ec_bits = 256;
  bool ocsp_no_check = false;

  bool is_ca = false;
  std::optional<size_t> path_length;  // By default, any.
  x509::NameConstraints constraints;
};

// Reads one of a CA's name constraints, such as "DNS:example.com", and adds it.
absl::Status AddSubtree(std::string_view text, std::vector<x509::Subtree>& subtrees);

// A profile of `file`, if one is given, or else a built-in one.
absl::StatusOr<Profile> FindProfile(const std::string& name,
                                    const std::filesystem::path& file = {});

}  // namespace rnsign::issue
