#include "core/keys/decrypter.h"

#include <openssl/pem.h>

#include <algorithm>
#include <condition_variable>

#include "core/mutex.h"

namespace rnsign {
namespace {

using CipherContext = Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free>;

// A share of `kMaxDerivationBytes`, for which the threads that load keys wait.
class MemoryShare {
 public:
  // Needs: bytes <= kMaxDerivationBytes.
  explicit MemoryShare(uint64_t bytes) : bytes_(bytes) {
    MutexLock lock(mutex_);
    while (taken_ + bytes_ > kMaxDerivationBytes) returned_.wait(lock);
    taken_ += bytes_;
  }
  MemoryShare(const MemoryShare&) = delete;
  MemoryShare& operator=(const MemoryShare&) = delete;
  ~MemoryShare() {
    const MutexLock lock(mutex_);
    taken_ -= bytes_;
    returned_.notify_all();
  }

 private:
  static inline Mutex mutex_;
  static inline std::condition_variable returned_;
  static inline uint64_t taken_ RNSIGN_GUARDED_BY(mutex_) = 0;
  uint64_t bytes_;
};

absl::Status Unusable(const EncryptionScheme& scheme) {
  return NeedsConverting(absl::StrCat("the parameters of its encryption (", scheme.derivation,
                                      ") are damaged, or are not ones that rnsign can use"));
}

// OpenSSL's own PBES2 gives scrypt at most 32 MiB, which is too little from N = 2^15 on.
absl::Status KeyByScrypt(const EncryptionScheme& scheme, std::string_view phrase,
                         EVP_CIPHER_CTX* context) {
  const Scrypt& scrypt = *scheme.scrypt;
  const auto derive = [&](MutableByteView key) {
    return EVP_PBE_scrypt(phrase.data(), phrase.size(), scrypt.salt.data(), scrypt.salt.size(),
                          scrypt.n, scrypt.r, scrypt.p, kMaxDerivationBytes, key.data(),
                          key.size()) == 1;
  };
  const X509_ALGOR& encryption = *scheme.pbes2->encryption;
  RNSIGN_ASSIGN(const auto cipher, FindCipher(AlgorithmName(encryption)));
  // With no key to fill, scrypt only checks its parameters.
  if (!derive({}) || EVP_DecryptInit_ex(context, cipher.get(), nullptr, nullptr, nullptr) != 1 ||
      EVP_CIPHER_asn1_to_param(context, encryption.parameter) <= 0)
    return Unusable(scheme);

  const auto bytes = static_cast<uint64_t>(scrypt.Bytes());
  const MemoryShare share(bytes);
  SecretBytes key(EVP_CIPHER_CTX_get_key_length(context));
  if (!derive(key)) {
    return absl::ResourceExhaustedError(absl::StrCat("its key derivation (", scheme.derivation,
                                                     ") could not get ", bytes >> 20,
                                                     " MiB of memory; give the process more"));
  }
  if (EVP_DecryptInit_ex(context, nullptr, nullptr, key.data(), nullptr) != 1)
    return Unusable(scheme);
  return absl::OkStatus();
}

// Gives: a cipher with its key and IV. It cannot tell whether the passphrase is right.
absl::StatusOr<CipherContext> KeyedCipher(const X509_ALGOR& algorithm,
                                          const EncryptionScheme& scheme, std::string_view phrase) {
  CipherContext context(EVP_CIPHER_CTX_new());
  if (scheme.scrypt) {
    RNSIGN_TRY(KeyByScrypt(scheme, phrase, context.get()));
  } else if (EVP_PBE_CipherInit(algorithm.algorithm, phrase.data(), static_cast<int>(phrase.size()),
                                algorithm.parameter, context.get(), /*en_de=*/0) != 1) {
    return Unusable(scheme);
  }
  return context;
}

// Gives nothing if the padding is wrong.
std::optional<SecretBytes> Decipher(EVP_CIPHER_CTX* context, const ASN1_OCTET_STRING& ciphertext) {
  const int length = ASN1_STRING_length(&ciphertext);
  SecretBytes plain(length + EVP_MAX_BLOCK_LENGTH);
  int body = 0, tail = 0;
  if (EVP_DecryptUpdate(context, plain.data(), &body, ASN1_STRING_get0_data(&ciphertext), length) !=
          1 ||
      EVP_DecryptFinal_ex(context, plain.data() + body, &tail) != 1)
    return std::nullopt;
  plain.resize(body + tail);
  return plain;
}

}  // namespace

std::string_view Decrypter::Phrase() const {
  return passphrase_ == nullptr || passphrase_->empty() ? "" : AsText(*passphrase_);
}

absl::Status Decrypter::Reject() {
  rejection_ =
      Invalid(passphrase_ == nullptr ? "it is encrypted; give its passphrase with --passphrase-file"
                                     : "the passphrase is wrong, or the file is damaged");
  return rejection_;
}

absl::Status Decrypter::Admit(const EncryptionScheme& scheme) {
  const auto too_costly = [&](const auto&... why) {
    return NeedsConverting(absl::StrCat("its key derivation (", scheme.derivation, ") ", why...));
  };
  if (scheme.scrypt && scheme.scrypt->Bytes() > kMaxDerivationBytes)
    return too_costly("needs more than the limit of ", kMaxDerivationBytes >> 20, " MiB of memory");
  if (rounds_spent_ + scheme.rounds > kMaxDerivationRounds) {
    return too_costly(scheme.rounds > kMaxDerivationRounds ? "costs" : "and those before it cost",
                      " more than the limit of ", kMaxDerivationRounds, " rounds for a file");
  }
  rounds_spent_ += scheme.rounds;
  return absl::OkStatus();
}

absl::Status Decrypter::Open(const X509_ALGOR& algorithm, const ASN1_OCTET_STRING& ciphertext,
                             Reader read) {
  RNSIGN_ASSIGN(const EncryptionScheme scheme, ReadEncryptionScheme(algorithm));
  std::vector<std::string_view> spellings = {Phrase()};
  // PKCS#12 has two for "no passphrase": an empty string, and none at all.
  if (Phrase().empty() && !scheme.pbes2) spellings.emplace_back();
  for (const std::string_view phrase : spellings) {
    RNSIGN_TRY(Admit(scheme));
    RNSIGN_ASSIGN(const CipherContext cipher, KeyedCipher(algorithm, scheme, phrase));
    const std::optional<SecretBytes> plain = Decipher(cipher.get(), ciphertext);
    if (plain && read(*plain)) return absl::OkStatus();
  }
  return Reject();
}

absl::Status Decrypter::OpenPem(std::string_view dek_info, SecretBytes body, Reader read) {
  RNSIGN_TRY(FindCipher(std::string(dek_info.substr(0, dek_info.find(',')))).status());
  std::string headers = absl::StrCat("Proc-Type: 4,ENCRYPTED\nDEK-Info: ", dek_info, "\n");
  EVP_CIPHER_INFO cipher;
  if (PEM_get_EVP_CIPHER_INFO(headers.data(), &cipher) != 1)
    return Invalid("its DEK-Info header is damaged; restore it from a copy");
  const auto supply = [](char* buffer, int capacity, int /*writing*/, void* phrase) {
    return static_cast<int>(static_cast<std::string_view*>(phrase)->copy(buffer, capacity));
  };
  std::string_view phrase = Phrase();
  auto length = static_cast<int64_t>(body.size());
  if (PEM_do_header(&cipher, body.data(), &length, supply, &phrase) == 1 &&
      read(ByteView(body).first(length)))
    return absl::OkStatus();
  return Reject();
}

}  // namespace rnsign
