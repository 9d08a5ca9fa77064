// OCSP responses (RFC 6960) in the profile of RFC 5019, which are signed before anyone asks.
#pragma once

#include "pki/x509/certificate.h"
#include "pki/x509/revocation.h"

namespace rnsign::x509 {

// The bytes that the responses of one CA and one moment share. Immutable.
class ResponseForm {
 public:
  // `responder` is the DER of a delegated responder's certificate, or empty if the CA signs.
  // Needs: it has been read, and the key that signs is RSA.
  ResponseForm(const Certificate& ca, std::string_view responder, Algorithm algorithm,
               absl::Time this_update, absl::Time next_update);

  // The part that is signed.
  std::string Body(std::string_view serial, const std::optional<Revocation>& revocation) const;
  std::string Response(std::string_view body, std::string_view signature) const;

  struct Answer {
    std::string serial;
    bool is_revoked_for_good;  // Revoked, and not just held.
  };

  // From the start of a response. Nothing, unless it is about a certificate of this CA and key.
  std::optional<Answer> ReadAnswer(std::string_view start) const;

 private:
  std::string responder_and_time_, issuer_, times_, algorithm_, certificates_;
};

}  // namespace rnsign::x509
