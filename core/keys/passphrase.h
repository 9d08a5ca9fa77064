// Passphrase files. rnsign reads one as text and OpenSSL as bytes, so the two can find different
// passphrases in one file.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "core/bytes.h"
#include "core/secret.h"
#include "core/status.h"

namespace rnsign {

// What `openssl -passin file:` finds in a passphrase file, where rnsign finds something else.
struct OpenSslReading {
  std::vector<SecretBytes> passphrases;  // Secret. On Unix and on Windows; none if all agree.
  std::string_view cause;                // For messages, as in "starts with a byte order mark".
};

struct PassphraseFile {
  static absl::StatusOr<PassphraseFile> Load(const std::filesystem::path& path);
  static PassphraseFile Parse(ByteView file);

  SecretBytes passphrase;  // Secret. The first line of the text, without its line end.
  OpenSslReading openssl;
};

}  // namespace rnsign
