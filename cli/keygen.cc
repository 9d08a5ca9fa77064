#include <sys/stat.h>

#include "cli/folder_flags.h"
#include "core/log.h"
#include "core/regular_file.h"
#include "core/text.h"
#include "signer/folder/dates.h"
#include "signer/folder/layout.h"

namespace rnsign::cli {
namespace {

struct KeygenFlags {
  std::string path;
  size_t bits = 2048;
  size_t primes = 2;
  KeyFileSettings key_file;
  FolderFlags server;
};

absl::Status CreatePrivateFolders(const std::filesystem::path& folder) {
  if (folder.empty()) return absl::OkStatus();
  std::error_code error;
  const mode_t usual = umask(0077);
  create_directories(folder, error);
  umask(usual);
  return absl::ErrnoToStatus(error.value(), "cannot create the folder " + Quote(folder.native()));
}

absl::Status CheckNotRetired(const std::filesystem::path& key_file) {
  const std::filesystem::path dates = DatesFileOf(key_file);
  const SecretBytes contents = ReadRegularFile(dates).value_or(SecretBytes());
  if (!ParseDates(contents).value_or(VersionDates()).retired) return absl::OkStatus();
  return Invalid(Quote(dates.native()), " would mark the new key as retired; delete it first");
}

absl::Status GenerateKey(const CLI::App& command, const KeygenFlags& flags) {
  const auto& [path, bits, primes, given, server] = flags;
  RNSIGN_ASSIGN(const KeySettings settings, server.ReadAny(command, given));
  const KeyFileSettings& key_file = settings.files;
  RNSIGN_ASSIGN(const KeyFileOptions options, key_file.Load());
  // Only to fail before the wait: creating the file is what guards against a race.
  if (std::error_code ignored; exists(std::filesystem::symlink_status(path, ignored))) {
    return absl::AlreadyExistsError(
        absl::StrCat(Quote(path), " already exists, and will not be overwritten"));
  }
  RNSIGN_TRY(CheckNotRetired(path));
  RNSIGN_ASSIGN(const SecretBytes pem, GenerateKeyFile(bits, options, primes));
  RNSIGN_TRY(CreatePrivateFolders(std::filesystem::path(path).parent_path()));
  RNSIGN_TRY(CreateSecretFile(path, pem));
  if (!options.openssl_reading.passphrases.empty()) {
    // Saving text of another encoding as UTF-8 would change the passphrase.
    const bool is_text = IsPrintable(AsText(*options.passphrase));
    Log(Severity::kWarning, "OpenSSL cannot open the key with ", Quote(key_file.passphrase_file),
        ": the file ", options.openssl_reading.cause,
        is_text ? "; save it as plain UTF-8 with LF line ends, which rnsign reads as it does now"
                : "; its passphrase is not printable UTF-8, so keep those very bytes");
  }
  return absl::OkStatus();
}

}  // namespace

Action DefineKeygen(CLI::App& command) {
  SetHelp(command, "Make a key file; never overwrites one",
          "  rnsign keygen key.pem\n"
          "  rnsign keygen --bits 3072 --primes 3 fast.pem\n"
          "  rnsign keygen --bits 3072 --passphrase-file secret keys/ca.pem");
  const auto flags = std::make_shared<KeygenFlags>();
  AddOption(command, "FILE,-o,--out", "FILE", flags->path,
            "Where to write it, with mode 0600; a missing folder is made")
      ->required();
  AddOption(command, "--bits", "N", flags->bits, "The length of the modulus")
      ->capture_default_str();
  AddNumber(command, "--primes", flags->primes, 2, kMaxPrimes,
            "More are faster, with less margin: up to 3, or 4 from 4096 bits, or 5 at 8192")
      ->capture_default_str();
  AddKeyFileFlags(command, flags->key_file);
  AddOption(command, "--config", "FILE", flags->server.config_file,
            "rnsignd's configuration, for its passphrase");
  return [=, &command] { return GenerateKey(command, *flags); };
}

}  // namespace rnsign::cli
