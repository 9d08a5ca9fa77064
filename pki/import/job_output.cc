#include "pki/import/job_output.h"

#include <absl/strings/strip.h>

#include "core/hash.h"
#include "core/keys/armor.h"
#include "core/line_reader.h"
#include "pki/import/certificate_reader.h"
#include "pki/issue/manifest.h"

namespace rnsign::import {
namespace {

namespace fs = std::filesystem;

using Visitor = absl::FunctionRef<absl::Status(JobCertificate)>;

// Gives each listed certificate's record: the bytes that were written for it.
class Records {
 public:
  Records(fs::path output, bool is_folder) : output_(std::move(output)), is_folder_(is_folder) {}

  absl::StatusOr<std::string> Next(const issue::PastEntry& entry) {
    const fs::path path = is_folder_ ? output_ / entry.file : output_;
    if (is_folder_ || !file_) {
      RNSIGN_ASSIGN(File file, File::OpenToRead(path));
      file_.emplace(std::move(file));
    }
    const size_t offset = is_folder_ ? 0 : bytes_;
    bytes_ += entry.output_bytes;
    ++count_;
    RNSIGN_ASSIGN(std::string record, file_->ReadAt(offset, entry.output_bytes));
    if (Sha256Hex(record) == entry.output_sha256) return record;
    return absl::DataLossError(absl::StrCat(
        file_->name(),
        " is not what the job wrote. To import it as it is, name it in place of the manifest"));
  }

  bool has_more() const {
    std::error_code error;
    if (!is_folder_) return fs::file_size(output_, error) > bytes_;
    const absl::StatusOr<std::vector<std::string>> names = VisibleNames(output_);
    return !names.ok() || names->size() > count_;
  }

 private:
  fs::path output_;
  bool is_folder_;
  std::optional<File> file_;
  size_t bytes_ = 0, count_ = 0;
};

// The certificate, and then its chain if that was written.
absl::Status VisitRecord(std::string_view record, const issue::PastEntry& entry,
                         const std::string& place, double fraction, Visitor visit) {
  RNSIGN_ASSIGN(const std::vector<ArmoredObject> objects, Unarmor(AsBytes(record)));
  std::string renews = x509::ParseSerial(entry.renews).value_or("");
  for (const ArmoredObject& object : objects) {
    RNSIGN_TRY(object.der.status());
    RNSIGN_TRY(visit({record::Summary::Of(std::string(AsText(*object.der))), place, fraction,
                      /*is_listed=*/true, std::exchange(renews, {}), entry.index}));
  }
  return absl::OkStatus();
}

struct Extent {
  size_t last_index = 0;
  bool has_last = false;
};

absl::Status VisitListed(LineReader& lines, const std::string& name, const double& fraction,
                         Records& records, Extent& extent, Visitor visit) {
  std::string line;
  for (size_t number = 2;; ++number) {
    RNSIGN_ASSIGN(const bool has_line, lines.Next(line, issue::kMaxManifestLineBytes));
    if (!has_line) return absl::OkStatus();
    const std::string place = absl::StrCat(name, " line ", number);
    const absl::StatusOr<issue::PastEntry> entry = issue::PastEntry::Read(line);
    if (!entry.ok()) {
      // The last line may have been cut short when the job stopped.
      RNSIGN_ASSIGN(const bool has_more, lines.Next(line, 0));
      return has_more ? Invalid(place, ": the manifest is damaged") : absl::OkStatus();
    }
    extent = {entry->index, extent.has_last || entry->is_last};
    if (entry->outcome != issue::Outcome::kIssued) continue;
    const absl::StatusOr<std::string> record = records.Next(*entry);
    if (absl::IsDataLoss(record.status())) return Annotate(record.status(), place);
    RNSIGN_TRY(record.ok() ? VisitRecord(*record, *entry, place, fraction, visit)
                           : visit({record.status(), place, fraction}));
  }
}

}  // namespace

absl::StatusOr<bool> ReadJobOutput(const fs::path& manifest, fs::path output,
                                   const std::vector<fs::path>& ours, Visitor visit) {
  const std::string name = Quote(manifest.native());
  if (output.empty()) output = absl::StripSuffix(manifest.native(), issue::kManifestSuffix);
  if (std::error_code ignored; output == manifest || !exists(output, ignored)) {
    return Invalid(
        name, " is a manifest, and its job's output ",
        output == manifest ? "is not named after it" : Quote(output.native()) + " is missing",
        "; name that with --output");
  }
  RNSIGN_ASSIGN(File file, File::OpenToRead(manifest));
  RNSIGN_ASSIGN(const size_t size, file.Size());
  double fraction = 0;
  LineReader lines(std::move(file), nullptr, [&](ByteView, size_t bytes) {
    fraction += static_cast<double>(bytes) / static_cast<double>(size + 1);
  });
  std::string header;
  RNSIGN_TRY(lines.Next(header, issue::kMaxManifestLineBytes).status());
  const absl::StatusOr<issue::PastJob> job = issue::PastJob::Read(header);
  RNSIGN_TRY(Annotate(job.status(), "the manifest " + name));

  Records records(output, job->has_folder);
  Extent extent;
  RNSIGN_TRY(VisitListed(lines, name, fraction, records, extent, visit));
  if (!records.has_more()) return extent.has_last;
  std::vector<fs::path> passed_over = ours;
  passed_over.push_back(manifest);
  RNSIGN_TRY(ReadCertificates(
      output, passed_over, [&](const issue::Entry& entry, absl::StatusOr<record::Summary> summary) {
        return visit({std::move(summary), entry.Place(), entry.fraction_read, /*is_listed=*/false,
                      "", extent.last_index + 1});
      }));
  return extent.has_last;
}

}  // namespace rnsign::import
