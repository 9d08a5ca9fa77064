// The bytes that the certificates of a job share, with gaps for each one's own.
#pragma once

#include "pki/issue/authority.h"
#include "pki/issue/entry.h"
#include "pki/issue/profile.h"

namespace rnsign::issue {

// Immutable.
class CertificateForm {
 public:
  CertificateForm(const Authority& authority, const Profile& profile, Algorithm algorithm,
                  absl::Time now);

  // Whether the CA's expiry cut the validity short.
  bool is_clamped() const { return is_clamped_; }
  const Validity& validity() const { return *validity_; }

  // Sets the entry's own fields, a new serial and its digest.
  // Needs: the claims have been checked, and `key` is theirs.
  absl::Status Fill(const x509::Claims& claims, const x509::SubjectKey& key, Entry& entry) const;
  // Needs: a filled and signed entry.
  std::string Der(const Entry& entry) const;

  // If `der` is what this form makes of the entry at another time and with another serial, gives
  // the entry that time, serial and signature.
  bool Adopt(std::string_view der, Entry& entry) const;

 private:
  std::string Body(const Entry& entry, std::string_view serial, const Validity& validity) const;

  const Authority& authority_;
  Hash hash_;
  uint8_t key_usage_;
  std::string algorithm_;
  std::string shared_extensions_;
  std::shared_ptr<const Validity> validity_;
  bool is_clamped_;
};

}  // namespace rnsign::issue
