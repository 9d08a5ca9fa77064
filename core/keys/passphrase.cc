#include "core/keys/passphrase.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "core/file.h"
#include "core/text.h"

namespace rnsign {
namespace {

constexpr size_t kMaxOpenSslBytes = 1023;

std::string_view UpTo(std::string_view text, std::initializer_list<char> ends) {
  return {text.begin(), std::ranges::find_first_of(text, ends)};
}

SecretBytes Copy(std::string_view text) { return {text.begin(), text.end()}; }

// Needs: OpenSSL finds `theirs` in `file`, and that is not what rnsign finds in its `text`.
std::string_view CauseOfDifference(std::string_view file, std::string_view text,
                                   std::string_view theirs) {
  if (file.starts_with("\xef\xbb\xbf")) {
    return theirs.ends_with('\r') ? "has a byte order mark and a carriage return (CRLF), which "
                                    "OpenSSL counts as part of the passphrase"
                                  : "has a byte order mark, which OpenSSL counts as part of the "
                                    "passphrase";
  }
  if (file != text) return "is in UTF-16, which OpenSSL does not decode";
  if (absl::StrContains(theirs, '\r'))
    return "has a carriage return (as in CRLF), which OpenSSL counts as part of the passphrase";
  return theirs.size() == kMaxOpenSslBytes ? "has a longer line than OpenSSL reads"
                                           : "has a zero byte, at which OpenSSL stops reading";
}

}  // namespace

absl::StatusOr<PassphraseFile> PassphraseFile::Load(const std::filesystem::path& path) {
  RNSIGN_ASSIGN(const SecretBytes file, ReadSmallFile(path));
  return Parse(file);
}

PassphraseFile PassphraseFile::Parse(ByteView file) {
  const SecretBytes text = DecodeText(file);
  const std::string_view ours = UpTo(AsText(text), {'\r', '\n'});
  const std::string_view on_unix = UpTo(AsText(file).substr(0, kMaxOpenSslBytes), {'\n', '\0'});
  const std::string_view on_windows = absl::StripSuffix(on_unix, "\r");

  PassphraseFile result{.passphrase = Copy(ours)};
  if (on_unix == ours) return result;
  result.openssl = {{Copy(on_unix)}, CauseOfDifference(AsText(file), AsText(text), on_unix)};
  if (on_windows != on_unix && on_windows != ours)
    result.openssl.passphrases.push_back(Copy(on_windows));
  return result;
}

}  // namespace rnsign
