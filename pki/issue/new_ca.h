// Makes the certificate of one root or intermediate CA.
#pragma once

#include "pki/issue/ca_signer.h"
#include "pki/issue/terms.h"

namespace rnsign::issue {

struct NewCaOptions {
  std::string subject;  // Whole DER.
  // Of an intermediate: its SubjectPublicKeyInfo, and in `terms` the CA that signs it. A root has
  // neither, and is for the signer's own key.
  std::string public_key;
  TermsOptions terms;

  std::filesystem::path output;    // Gets the certificate and its chain. It is never overwritten.
  std::filesystem::path database;  // If given, gets the certificate first.
};

struct NewCa {
  std::string subject, serial, not_after;  // As text.
  std::vector<std::string> warnings;
};

// Needs: the profile is a CA's.
absl::StatusOr<NewCa> MakeCa(const CaSigner& signer, const NewCaOptions& options);

}  // namespace rnsign::issue
