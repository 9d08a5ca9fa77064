// Reading and making key files. The format is found from the content, never from the name.
#pragma once

#include <filesystem>
#include <optional>

#include "core/keys/passphrase.h"
#include "core/keys/private_key.h"
#include "core/secret.h"

namespace rnsign {

struct KeyFileOptions {
  std::optional<SecretBytes> passphrase;
  bool allow_weak_keys = false;    // Moduli from 1023 to 2046 bits.
  OpenSslReading openssl_reading;  // Tried on a key that `passphrase` does not open.
};

// The file must hold exactly one private key. Certificates and parameters beside it are ignored.
absl::StatusOr<PrivateKey> ParsePrivateKey(ByteView file, const KeyFileOptions& options = {});
absl::StatusOr<PrivateKey> LoadPrivateKey(const std::filesystem::path& path,
                                          const KeyFileOptions& options = {});

struct KeyPair {
  PublicKey public_key;
  std::optional<PrivateKey> private_key;
};

// Takes a private key, or a public key alone, but no certificate in place of either.
absl::StatusOr<KeyPair> ParseKeyPair(ByteView file, const KeyFileOptions& options = {});

// Takes a private key, a public key or a certificate. Of a chain, it takes the first.
absl::StatusOr<PublicKey> ParsePublicKey(ByteView file, const KeyFileOptions& options = {});
absl::StatusOr<PublicKey> LoadPublicKey(const std::filesystem::path& path,
                                        const KeyFileOptions& options = {});

// The first line of a text file, without its line end.
absl::StatusOr<SecretBytes> LoadPassphrase(const std::filesystem::path& path);

// A new key with e = 65537 as PKCS#8 PEM, under AES-256 if there is a passphrase.
absl::StatusOr<SecretBytes> GenerateKeyFile(size_t bits, const KeyFileOptions& options = {},
                                            size_t primes = 2);

}  // namespace rnsign
