#include "pki/revocation/old_responses.h"

#include <absl/strings/escaping.h>

#include "core/line_reader.h"
#include "pki/record/search.h"
#include "pki/x509/serial.h"

namespace rnsign::revocation {

absl::Status CheckMayReplace(const std::filesystem::path& path, const x509::ResponseForm& form,
                             record::Database& database, std::string_view issuer) {
  // In base64, enough of a response to reach past its status.
  constexpr size_t kStartDigits = 384;
  if (std::error_code ignored; !exists(path, ignored)) return absl::OkStatus();
  RNSIGN_ASSIGN(File file, File::OpenToRead(path));
  const std::string name = file.name();
  const auto check = [&](const x509::ResponseForm::Answer& answer) -> absl::Status {
    RNSIGN_ASSIGN(const record::Standing standing, StandingOf(database, issuer, answer.serial));
    if (standing.id != 0 && (standing.revocation || !answer.is_revoked_for_good))
      return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(
        name, standing.id == 0 ? " answers for the certificate " : " has a revocation of ",
        x509::SerialText(answer.serial), ", which ", database.sql().label(), " lacks. It may be ",
        "the wrong record or an old backup: import what is missing, or delete the file"));
  };
  LineReader lines(std::move(file));
  std::optional<x509::ResponseForm::Answer> answer;
  for (std::string line, start;;) {
    RNSIGN_ASSIGN(const bool has_line, lines.Next(line, kStartDigits));
    // The last is the latest that the record had.
    if (!has_line) return answer ? check(*answer) : absl::OkStatus();
    answer = absl::Base64Unescape(line, &start) ? form.ReadAnswer(start) : std::nullopt;
    if (!answer) {
      return absl::AlreadyExistsError(
          name + " does not hold responses of this CA and its key, and will not be replaced");
    }
    if (answer->is_revoked_for_good) RNSIGN_TRY(check(*answer));
  }
}

}  // namespace rnsign::revocation
