// The CA that issues, and the limits that its chain sets.
#pragma once

#include "core/keys/public_key.h"
#include "pki/issue/rules.h"
#include "pki/x509/name_constraints.h"
#include "pki/x509/path.h"

namespace rnsign::issue {

struct ChainConstraints {
  x509::NameConstraints names;
  std::string owner;  // The CA's name, in quotes.
  bool is_binding;    // False if only a job's first rules keep it from counting.
  bool is_of_root;
};

struct Authority {
  // Takes the first certificate of `key` in the file whose path is valid now.
  static absl::StatusOr<Authority> Load(const std::filesystem::path& path, const PublicKey& key,
                                        Algorithm algorithm, absl::Time now,
                                        const Findings& findings);

  const x509::Certificate& certificate() const { return chain.front()->fields; }
  // Explains which CA of the chain rules the purpose out.
  absl::Status CheckPurpose(std::string_view purpose) const;
  // The same for a CA below this one, with that path length.
  absl::Status CheckRoomForCa(size_t path_length) const;

  x509::CaCertificates chain;      // Its certificate, and then its issuers.
  std::optional<x509::Path> path;  // The same, unless the job has the first rules.
  std::string chain_pem;
  std::string key_id;
  std::string subject;  // As text.
  std::vector<ChainConstraints> constraints;
  // An error if the file has a CA below it. The wrong key would otherwise act, unnoticed, for a CA
  // further up the chain.
  absl::Status is_at_foot;
  absl::Time not_after;  // When its certificates must end.
};

bool HasKey(const x509::Certificate& certificate, const PublicKey& key);
// The identifier of its key that the CA's certificates carry. Empty if there is no telling.
std::string KeyIdOf(const x509::Certificate& ca);

}  // namespace rnsign::issue
