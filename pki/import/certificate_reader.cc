#include "pki/import/certificate_reader.h"

#include "core/keys/certificate_chain.h"
#include "pki/issue/decode.h"
#include "pki/issue/manifest.h"
#include "pki/issue/sources.h"

namespace rnsign::import {
namespace {

absl::Status Visit(issue::Entry& entry, CertificateVisitor visit) {
  if (entry.outcome == issue::Outcome::kSkipped) return absl::OkStatus();
  if (entry.outcome == issue::Outcome::kRefused) return visit(entry, Invalid(entry.reason));
  absl::StatusOr<record::Summary> summary = record::Summary::Of(entry.der);
  if (summary.ok()) return visit(entry, std::move(summary));
  if (x509::Request::Read(entry.der).ok())
    return visit(entry, Invalid("it is a request, not a certificate"));
  for (std::string& der : Unbundle(entry.der))
    RNSIGN_TRY(visit(entry, record::Summary::Of(std::move(der))));
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadCertificates(const std::string& path,
                              const std::vector<std::filesystem::path>& ours,
                              CertificateVisitor visit) {
  std::error_code ignored;
  absl::StatusOr<issue::Sources> sources =
      issue::Sources::Open({path}, ours, std::filesystem::temp_directory_path(ignored));
  RNSIGN_TRY(Annotate(sources.status(), Quote(path)));
  for (size_t position = 0;;) {
    RNSIGN_ASSIGN(std::vector<issue::Part> parts, sources->Next());
    if (parts.empty()) return absl::OkStatus();
    std::erase_if(parts, [&](const issue::Part& part) {
      return part.source != path && part.source.ends_with(issue::kManifestSuffix);
    });
    for (issue::Entry& entry : Decode(std::move(parts), issue::Rules::kCurrent)) {
      entry.position = position = entry.starts_source ? 1 : position + 1;
      RNSIGN_TRY(Visit(entry, visit));
    }
  }
}

}  // namespace rnsign::import
