// The bytes that the certificates of a job share, with gaps for each one's own.
#pragma once

#include "pki/issue/draft.h"
#include "pki/issue/entry.h"
#include "pki/issue/terms.h"

namespace rnsign::issue {

// Immutable.
class CertificateForm {
 public:
  struct Issuer {
    std::string name, key_id;
    x509::CaCertificates certificates;  // Only `Adopt` needs them.
  };

  explicit CertificateForm(const Terms& terms);
  CertificateForm(Issuer issuer, Algorithm algorithm, const Profile& profile,
                  const x509::Period& period, bool is_recorded = false);

  // Sets the entry's own fields, its names, a new serial and its digest.
  // Needs: the draft has been checked.
  absl::Status Fill(const Draft& draft, Entry& entry) const;
  // The part of a filled entry that is signed.
  std::string Body(const Entry& entry) const { return Body(entry, entry.serial, *entry.validity); }
  // Needs: a filled and signed entry.
  std::string Der(const Entry& entry) const;

  // If `der` is what this form makes of the entry at another time and with another serial, gives
  // the entry that time, serial and signature.
  bool Adopt(std::string_view der, Entry& entry) const;

 private:
  std::string Body(const Entry& entry, std::string_view serial, const Validity& validity) const;

  Issuer issuer_;
  bool is_recorded_;
  Hash hash_;
  std::string algorithm_;
  std::string issuer_extensions_, profile_extensions_;
  std::shared_ptr<const Validity> validity_;
};

}  // namespace rnsign::issue
