#include "core/keys/key_file.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/rsa.h>

#include <algorithm>

#include "core/file.h"
#include "core/keys/key_material.h"
#include "core/memory_lock.h"
#include "core/text.h"

namespace rnsign {
namespace {

using Keys = std::vector<KeyMaterial>;

bool IsPrivate(const KeyMaterial& key) { return key.private_numbers.has_value(); }

absl::Status CheckStrength(size_t bits, const KeyFileOptions& options) {
  if (bits >= kMinStrongModulusBits || options.allow_weak_keys) return absl::OkStatus();
  return Invalid("a modulus of ", bits,
                 " bits is too weak; use 2048 bits or more, or pass "
                 "--allow-weak-keys");
}

// Gives: at least one key.
absl::StatusOr<Keys> DecodeObjects(std::span<const ArmoredObject> objects, Decrypter& decrypter) {
  Keys keys;
  absl::Status first_error;
  for (const ArmoredObject& object : objects) {
    const auto found = DecodeDerKey(object, decrypter);
    if (found.ok()) {
      keys.insert(keys.end(), found->begin(), found->end());
    } else if (absl::StrContains(object.label, "PRIVATE KEY")) {
      return found.status();  // The object that matters; its neighbours may be anything.
    } else {
      first_error.Update(found.status());
    }
  }
  if (keys.empty()) return first_error;
  return keys;
}

// Tries each reading of the passphrase file, and gives each the limits of a whole file.
absl::StatusOr<Keys> DecryptObjects(std::span<const ArmoredObject> objects,
                                    const KeyFileOptions& options) {
  const auto is_open = [](const absl::StatusOr<Keys>& keys) {
    return keys.ok() && std::ranges::any_of(*keys, IsPrivate);
  };
  Decrypter first(options.passphrase ? &*options.passphrase : nullptr);
  absl::StatusOr<Keys> keys = DecodeObjects(objects, first);
  const OpenSslReading& openssl = options.openssl_reading;
  if (is_open(keys) || first.rejection().ok() || openssl.passphrases.empty()) return keys;
  for (const SecretBytes& passphrase : openssl.passphrases) {
    Decrypter next(&passphrase);
    absl::StatusOr<Keys> again = DecodeObjects(objects, next);
    if (is_open(again) || next.rejection().ok()) return again;
  }
  if (keys.status() != first.rejection()) return keys;
  return Invalid(keys.status().message(), "; the passphrase file ", openssl.cause,
                 ", but OpenSSL's reading of it does not open the key either");
}

// Gives: at least one key.
absl::StatusOr<Keys> DecodeKeys(ByteView file, const KeyFileOptions& options) {
  constexpr size_t kMaxObjects = 256;
  WipeGmpMemoryOnFree();
  const SecretBytes text = DecodeText(file);
  const SecretBytes unwrapped = DecodeBase64(AsText(AsciiOf(text))).value_or(text);
  RNSIGN_ASSIGN(Keys keys, DecodeJwk(AsText(unwrapped)));
  if (!keys.empty()) return keys;

  RNSIGN_ASSIGN(const auto objects, Unarmor(file));
  if (objects.size() > kMaxObjects) return Invalid("it holds more than ", kMaxObjects, " objects");
  return DecryptObjects(objects, options);
}

// Picks the private key if there is one, and otherwise the first key.
absl::StatusOr<KeyMaterial> ChooseKey(ByteView file, const KeyFileOptions& options) {
  RNSIGN_ASSIGN(Keys keys, DecodeKeys(file, options));
  std::ranges::stable_partition(keys, IsPrivate);
  const KeyMaterial& chosen = keys.front();
  const auto is_rival = [&](const KeyMaterial& key) {
    return IsPrivate(key) == IsPrivate(chosen) && !key.from_certificate &&
           key.public_key.modulus() != chosen.public_key.modulus();
  };
  if (std::ranges::any_of(keys, is_rival))
    return Invalid("it holds several different keys; put each in a file of its own");
  return std::move(keys.front());
}

template <class Key>
absl::StatusOr<Key> Load(const std::filesystem::path& path, const KeyFileOptions& options,
                         absl::StatusOr<Key> (*parse)(ByteView, const KeyFileOptions&)) {
  RNSIGN_ASSIGN(const SecretBytes file, ReadSmallFile(path));
  absl::StatusOr<Key> key = parse(file, options);
  if (key.ok()) return key;
  return Annotate(key.status(), absl::StrCat("key file ", Quote(path.native())));
}

// Null if OpenSSL fails.
EVP_PKEY* GenerateKey(size_t bits, size_t primes) {
  const EvpKeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr));
  EVP_PKEY* key = nullptr;
  if (context && EVP_PKEY_keygen_init(context.get()) == 1 &&
      EVP_PKEY_CTX_set_rsa_keygen_bits(context.get(), static_cast<int>(bits)) == 1 &&
      EVP_PKEY_CTX_set_rsa_keygen_primes(context.get(), static_cast<int>(primes)) == 1) {
    EVP_PKEY_generate(context.get(), &key);
  }
  return key;
}

absl::StatusOr<PrivateKey> ValidatePrivateKey(KeyMaterial key, const KeyFileOptions& options) {
  if (!key.private_numbers) {
    return Invalid("it holds ", key.from_certificate ? "a certificate" : "a public key",
                   ", and signing needs the private key");
  }
  RNSIGN_TRY(CheckStrength(key.public_key.bits(), options));
  auto created = PrivateKey::Create(std::move(key.public_key), *std::move(key.private_numbers));
  if (created.ok()) WarnIfKeyIsUnlocked();
  return created;
}

}  // namespace

absl::StatusOr<PrivateKey> ParsePrivateKey(ByteView file, const KeyFileOptions& options) {
  const absl::Cleanup wipe = WipeStack;
  RNSIGN_ASSIGN(KeyMaterial key, ChooseKey(file, options));
  return ValidatePrivateKey(std::move(key), options);
}

absl::StatusOr<KeyPair> ParseKeyPair(ByteView file, const KeyFileOptions& options) {
  const absl::Cleanup wipe = WipeStack;
  RNSIGN_ASSIGN(KeyMaterial key, ChooseKey(file, options));
  KeyPair pair{.public_key = key.public_key};
  if (key.private_numbers || key.from_certificate) {
    RNSIGN_ASSIGN(pair.private_key, ValidatePrivateKey(std::move(key), options));
  }
  RNSIGN_TRY(CheckStrength(pair.public_key.bits(), options));
  return pair;
}

absl::StatusOr<PublicKey> ParsePublicKey(ByteView file, const KeyFileOptions& options) {
  const absl::Cleanup wipe = WipeStack;
  RNSIGN_ASSIGN(KeyMaterial key, ChooseKey(file, options));
  RNSIGN_TRY(CheckStrength(key.public_key.bits(), options));
  return std::move(key.public_key);
}

absl::StatusOr<PrivateKey> LoadPrivateKey(const std::filesystem::path& path,
                                          const KeyFileOptions& options) {
  return Load(path, options, ParsePrivateKey);
}

absl::StatusOr<PublicKey> LoadPublicKey(const std::filesystem::path& path,
                                        const KeyFileOptions& options) {
  return Load(path, options, ParsePublicKey);
}

absl::StatusOr<SecretBytes> LoadPassphrase(const std::filesystem::path& path) {
  RNSIGN_ASSIGN(PassphraseFile file, PassphraseFile::Load(path));
  return std::move(file.passphrase);
}

absl::StatusOr<SecretBytes> GenerateKeyFile(size_t bits, const KeyFileOptions& options,
                                            size_t primes) {
  constexpr int kPbkdf2Rounds = 600'000;
  if (bits < 1024 || bits > kMaxModulusBits || bits % 8 != 0)
    return Invalid("the key size must be a multiple of 8 from ",
                   options.allow_weak_keys ? 1024 : 2048, " to ", kMaxModulusBits, " bits");
  RNSIGN_TRY(CheckStrength(bits, options));
  if (primes < 2 || primes > MostPrimesFor(bits)) {
    return Invalid("a key of ", bits, " bits may have from 2 to ", MostPrimesFor(bits),
                   " primes, not ", primes, "; four need 4096 bits, and five 8192");
  }
  if (options.passphrase && options.passphrase->empty()) return Invalid("the passphrase is empty");

  const absl::Cleanup wipe = WipeStack;
  const EvpKey key(GenerateKey(bits, primes));
  if (!key) return absl::InternalError("OpenSSL could not generate a key");
  const Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> info(EVP_PKEY2PKCS8(key.get()));
  return WrittenBy<SecretBytes>([&](BIO* out) {
    if (!options.passphrase)
      return RNSIGN_CHECK(PEM_write_bio_PKCS8_PRIV_KEY_INFO(out, info.get()) == 1);
    const std::string_view phrase = AsText(*options.passphrase);
    const Owned<X509_SIG, X509_SIG_free> encrypted(
        PKCS8_encrypt(-1, EVP_aes_256_cbc(), phrase.data(), static_cast<int>(phrase.size()),
                      nullptr, 0, kPbkdf2Rounds, info.get()));
    RNSIGN_CHECK(PEM_write_bio_PKCS8(out, encrypted.get()) == 1);
  });
}

}  // namespace rnsign
