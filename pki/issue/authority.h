// The certificates of a CA, from its file.
#pragma once

#include <deque>
#include <filesystem>

#include "core/keys/public_key.h"
#include "pki/x509/certificate.h"
#include "pki/x509/subtree.h"

namespace rnsign::issue {

// Whatever else is in the file, such as a key, is ignored.
class CertificateFile {
 public:
  // Gives: at least one certificate.
  static absl::StatusOr<CertificateFile> Load(const std::filesystem::path& path);

  const std::vector<x509::Certificate>& certificates() const { return certificates_; }
  const std::string& der(size_t index) const { return (*ders_)[index]; }

  // Whether one of these signed it.
  absl::Status CheckIssued(const x509::Certificate& certificate) const;

 private:
  std::shared_ptr<std::deque<std::string>> ders_ = std::make_shared<std::deque<std::string>>();
  std::vector<x509::Certificate> certificates_;  // Views of `ders_`.
};

// A CA that can issue now.
struct Authority {
  // Finds the certificate of `key` in the file, and follows its issuers as far as the file goes.
  static absl::StatusOr<Authority> Load(const std::filesystem::path& path, const PublicKey& key,
                                        absl::Time now);

  CertificateFile file;
  x509::Certificate certificate;
  std::string sha256;  // Of that certificate, in hex.
  std::string key_id;
  std::string chain_pem;                           // It, and then its issuers.
  std::vector<x509::NameConstraints> constraints;  // Of all of them.
};

// Method 1 of RFC 5280, section 4.2.1.2.
std::string KeyIdOf(const x509::SubjectKey& key);

// As in 2030-01-31T23:59:59Z.
std::string TimeText(absl::Time time);

}  // namespace rnsign::issue
