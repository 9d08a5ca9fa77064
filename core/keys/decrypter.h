// Opens the encrypted parts of one key file, within limits of time and memory.
#pragma once

#include <absl/functional/function_ref.h>

#include "core/bytes.h"
#include "core/keys/encryption_scheme.h"
#include "core/secret.h"

namespace rnsign {

// For all the key derivations of one file. OWASP advises 1.3 million iterations at most, and a
// PKCS#12 file may have two parts under scrypt with N = 2^20 and r = 8.
inline constexpr uint64_t kMaxDerivationRounds = 20'000'000;
// For all the key derivations that the process runs at one time. It admits N = 2^20 with r = 8.
inline constexpr uint64_t kMaxDerivationBytes = uint64_t{1025} << 20;

// Secret: the passphrase, and what is decrypted.
class Decrypter {
 public:
  // Takes the plaintext, and says whether it makes sense. Nothing else shows a wrong passphrase.
  using Reader = absl::FunctionRef<bool(ByteView)>;

  // `passphrase` is null if none was given, and must outlive this.
  explicit Decrypter(const SecretBytes* passphrase) : passphrase_(passphrase) {}

  // For PKCS#8 and PKCS#12. A derivation that would pass a limit is refused before it starts.
  absl::Status Open(const X509_ALGOR& algorithm, const ASN1_OCTET_STRING& ciphertext, Reader read);
  // For OpenSSL's traditional encryption, whose derivation has a fixed, small cost.
  absl::Status OpenPem(std::string_view dek_info, SecretBytes body, Reader read);

  // Counts a derivation against the file's limit, unless it is refused.
  absl::Status Admit(const EncryptionScheme& scheme);

  // The error of a part that the passphrase did not open, if there was one.
  const absl::Status& rejection() const { return rejection_; }

 private:
  std::string_view Phrase() const;
  absl::Status Reject();

  const SecretBytes* passphrase_;
  double rounds_spent_ = 0;
  absl::Status rejection_;
};

}  // namespace rnsign
