#include "pki/import/import.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "core/line_reader.h"
#include "core/regular_file.h"
#include "pki/import/certificate_reader.h"
#include "pki/import/crl_import.h"
#include "pki/import/job_output.h"
#include "pki/import/openssl_index.h"
#include "pki/issue/authority.h"
#include "pki/issue/manifest.h"
#include "pki/record/adding.h"
#include "pki/record/jobs.h"
#include "pki/record/revocations.h"
#include "pki/x509/crl.h"
#include "pki/x509/crl_file.h"
#include "pki/x509/distinguished_name.h"

namespace rnsign::import {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxLineBytes = size_t{64} << 10;

bool IsComment(std::string_view line) {
  line = absl::StripAsciiWhitespace(line);
  return line.empty() || line.starts_with('#') || line == "\x1a";
}

// Empty for what is no regular file, or cannot be read.
std::string FirstLine(const std::string& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return "";
  absl::StatusOr<File> file = File::OpenToRead(path);
  if (!file.ok()) return "";
  LineReader lines(*std::move(file));
  std::string line;
  while (lines.Next(line, kMaxLineBytes).value_or(false)) {
    if (!IsComment(line)) return line;
  }
  return "";
}

class Importer {
 public:
  Importer(const ImportOptions& options, x509::CaCertificates cas, record::Database& database)
      : options_(options), cas_(std::move(cas)), database_(database) {}

  absl::StatusOr<ImportCounts> Run() {
    std::vector<std::string> crls;  // They come last, as they need their certificates.
    for (const std::string& path : options_.inputs) {
      inputs_begun_ += 1;
      const auto is_it = [&](const fs::path& other) {
        std::error_code ignored;
        return fs::equivalent(path, other, ignored);
      };
      if (std::ranges::any_of(ours_, is_it)) continue;
      if (x509::CrlFile::Resembles(path)) {
        crls.push_back(path);
        continue;
      }
      const std::string line = FirstLine(path);
      const absl::Status status = line.starts_with(issue::kManifestStart)
                                      ? AddManifest(path, line + "\n")
                                  : IndexLine::Resembles(line) ? AddIndex(path)
                                                               : AddCertificates(path);
      RNSIGN_TRY(failure_);
      if (!status.ok()) intake_.Refuse("", status);
    }
    RNSIGN_TRY(intake_.Flush());
    RNSIGN_TRY(MarkAllRenewed(database_));
    for (const std::string& path : crls) RNSIGN_TRY(ImportCrls(path, cas_, database_, intake_));
    ImportCounts counts = intake_.counts();
    counts.has_new_record = database_.is_new();
    return counts;
  }

 private:
  // A failure of the record ends the import, and one of an input only that input.
  absl::Status Fatal(const absl::Status& status) {
    failure_.Update(status);
    return status;
  }

  absl::Status Add(Intake::Item item) {
    if (!cas_.empty() && !item.certificate.der.empty() && !IsOfTheCas(item.certificate.der)) {
      intake_.Refuse(item.place, Invalid("no CA of --ca-cert signed it"), item.fraction_read);
      return absl::OkStatus();
    }
    return Fatal(intake_.Add(std::move(item)));
  }

  bool IsOfTheCas(const std::string& der) const {
    return std::ranges::any_of(cas_, [&](const auto& ca) { return ca->der == der; }) ||
           FindIssuer(cas_, *x509::Certificate::Read(der)) != nullptr;
  }

  absl::Status AddCertificates(const std::string& path) {
    return ReadCertificates(
        path, ours_, [&](const issue::Entry& entry, absl::StatusOr<record::Summary> summary) {
          if (summary.ok())
            return Add({*std::move(summary), {}, entry.Place(), entry.fraction_read});
          const std::string file(entry.source);
          const bool is_of_other_kind =
              file != path && entry.position == 1 &&
              (IndexLine::Resembles(FirstLine(file)) || x509::CrlFile::Resembles(file));
          intake_.Refuse(
              entry.Place(),
              is_of_other_kind
                  ? Invalid("it is an index or a CRL, which is imported only if you name it")
                  : summary.status(),
              entry.fraction_read);
          return absl::OkStatus();
        });
  }

  // A job that had a record can go on with this one, which may have been restored without it.
  absl::StatusOr<record::Id> RestoreJob(const std::string& header, const std::string& manifest) {
    record::Id job = 0;
    if (issue::PastJob::Read(header).value_or(issue::PastJob()).id.empty()) return job;
    RNSIGN_TRY(Fatal(database_.sql().Writing([&]() -> absl::Status {
      RNSIGN_ASSIGN(job, FindJob(database_, header));
      if (job != 0) return absl::OkStatus();
      RNSIGN_ASSIGN(job, BeginJob(database_, header, manifest));
      return absl::OkStatus();
    })));
    return job;
  }

  absl::Status AddManifest(const std::string& manifest, const std::string& header) {
    RNSIGN_ASSIGN(const record::Id job, RestoreJob(header, manifest));
    const auto add = [&](JobCertificate found) {
      if (found.summary.ok()) {
        // A CA among the unlisted is most likely one of the chain.
        const bool is_of_job = job != 0 && (found.is_listed || !found.summary->is_ca);
        return Add({*std::move(found.summary),
                    {},
                    std::move(found.place),
                    found.fraction_read,
                    /*counts_if_known=*/found.is_listed,
                    std::move(found.renews),
                    is_of_job ? std::optional(job) : std::nullopt,
                    found.index});
      }
      if (found.is_listed) {
        intake_.Refuse(found.place, found.summary.status(), found.fraction_read);
      } else {
        options_.observer.warn(absl::StrCat(
            found.place,
            " is not in the manifest, and is left out: ", found.summary.status().message()));
      }
      return absl::OkStatus();
    };
    RNSIGN_ASSIGN(const bool has_ended, ReadJobOutput(manifest, options_.output, ours_, add));
    if (job == 0) return absl::OkStatus();
    if (has_ended) return Fatal(FinishJob(database_, job));
    options_.observer.warn(absl::StrCat("the job of ", Quote(manifest),
                                        " has not finished. Finish it ",
                                        "before any other renewal, which could repeat its work"));
    return absl::OkStatus();
  }

  absl::Status AddIndex(const std::string& path) {
    if (cas_.empty())
      return Invalid(Quote(path),
                     " is an index, which does not name its CA; give that as --ca-cert");
    RNSIGN_ASSIGN(const x509::CaCertificates lowest, FootOf(cas_, options_.ca_certificate));
    const x509::Certificate& ca = lowest.front()->fields;
    // A CA that has had several keys leaves it open which one signed.
    const std::string key_id = lowest.size() == 1 ? issue::KeyIdOf(ca) : "";
    RNSIGN_ASSIGN(File file, File::OpenToRead(path));
    RNSIGN_ASSIGN(const size_t size, file.Size());
    size_t read = 0;
    LineReader lines(std::move(file), nullptr, [&](ByteView, size_t bytes) { read += bytes; });
    std::string line;
    for (size_t number = 1;; ++number) {
      RNSIGN_ASSIGN(const bool has_line, lines.Next(line, kMaxLineBytes));
      if (!has_line) return TakeCrlNumber(fs::path(path).replace_filename("crlnumber"), ca);
      if (IsComment(line)) continue;
      std::string place = absl::StrCat(Quote(path), " line ", number);
      const double fraction = static_cast<double>(read) / static_cast<double>(size + 1);
      absl::StatusOr<IndexLine> entry = IndexLine::Read(line);
      if (!entry.ok()) {
        intake_.Refuse(place, entry.status(), fraction);
        continue;
      }
      entry->certificate.issuer = ca.claims.subject;
      entry->certificate.authority_key_id = key_id;
      RNSIGN_TRY(
          Add({std::move(entry->certificate), entry->revocation, std::move(place), fraction}));
    }
  }

  // That file has the next number, in hex.
  absl::Status TakeCrlNumber(const fs::path& path, const x509::Certificate& ca) {
    if (std::error_code ignored; !exists(path, ignored)) {
      options_.observer.warn(absl::StrCat("there is no ", Quote(path.native()),
                                          ". If this CA has published numbered CRLs, give ",
                                          "the first `rnsign crl` a higher --number than theirs"));
      return absl::OkStatus();
    }
    RNSIGN_ASSIGN(const SecretBytes file, ReadRegularFile(path));
    BigInt next;
    if (next.set_str(std::string(AsText(AsciiOf(DecodeText(file)))), 16) != 0 ||
        !x509::FitsCrl(next))
      return Invalid(Quote(path.native()), " does not hold a CRL's number in hex");
    return Fatal(database_.sql().Writing([&]() -> absl::Status {
      RNSIGN_ASSIGN(const record::Id issuer, database_.AddIssuer(ca.claims.subject));
      return RaiseCrlNumber(database_, issuer, next - 1);
    }));
  }

  const ImportOptions& options_;
  const x509::CaCertificates cas_;
  record::Database& database_;
  const std::vector<fs::path> ours_ = record::Database::FilesOf(options_.database);
  double inputs_begun_ = 0;
  // Turns the fraction of one input into that of all.
  const Observer observer_{[this](const absl::Status& outcome, double fraction) {
    options_.observer.step(
        outcome, (inputs_begun_ - 1 + fraction) / static_cast<double>(options_.inputs.size()));
  }};
  Intake intake_{database_, observer_};
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<ImportCounts> Import(const ImportOptions& options) {
  x509::CaCertificates cas;
  if (!options.ca_certificate.empty()) {
    RNSIGN_ASSIGN(cas, x509::LoadCaCertificates(options.ca_certificate));
  }
  RNSIGN_ASSIGN(auto database,
                record::Database::Open(options.database, record::IfMissing::kCreate));
  return Importer(options, std::move(cas), database).Run();
}

}  // namespace rnsign::import
