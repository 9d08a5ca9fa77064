#include "tests/fuzz/targets.h"

#include <absl/log/globals.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <set>

#include "core/file.h"
#include "core/keys/armor.h"
#include "core/keys/key_material.h"
#include "core/text.h"
#include "pki/import/openssl_index.h"
#include "pki/issue/manifest.h"
#include "pki/issue/table/row_templates.h"
#include "pki/x509/certificate.h"
#include "pki/x509/crl.h"
#include "pki/x509/name_constraints.h"
#include "rnsign/v1/signer.pb.h"
#include "server/grpc/wire.h"
#include "server/kms/names.h"

namespace rnsign::testing {
namespace {

constexpr std::string_view kHeader =
    R"({"format":"rnsign-manifest","version":1,"inputs_sha256":"00","ca_sha256":"11",)"
    R"("chain_sha256":"22","old_ca_sha256":null,"algorithm":"RS256","profile":{"days":365},)"
    R"("with_chain":false,"output":"file"})";

bool FuzzText(std::string_view input) {
  TextDecoder whole, split;
  SecretBytes at_once, in_parts;
  whole.Decode(AsBytes(input), at_once);
  whole.Finish(at_once);
  split.Decode(AsBytes(input).first(input.size() / 3), in_parts);
  split.Decode(AsBytes(input).subspan(input.size() / 3), in_parts);
  split.Finish(in_parts);
  RNSIGN_CHECK(at_once == in_parts && IsPrintable(Quote(input)));

  const auto objects = Unarmor(AsBytes(input), Search::kEverywhere);
  RNSIGN_CHECK(!objects.ok() || !objects->empty());
  return objects.ok() && objects->front().der.ok();
}

bool ExamineClaims(const x509::Claims& claims, const x509::Signed& parts) {
  const auto subject = x509::DistinguishedName::Read(claims.subject);
  if (subject.ok()) RNSIGN_CHECK(subject->Text().empty() == subject->attributes.empty());
  if (subject.ok()) {
    subject->CheckForClients().IgnoreError();
    subject->CheckForLinters().IgnoreError();
  }
  claims.ReadPurposes().IgnoreError();
  const auto allowed = issue::AllowedName::Parse("URI:spiffe://example.com/ns");
  for (const x509::AltName& name : claims.names) {
    RNSIGN_CHECK(!name.Text().empty() && IsPrintable(name.Quoted()) && !name.Canonical().empty());
    if (!name.Check().ok()) continue;
    name.CheckForClients().IgnoreError();
    RNSIGN_CHECK(x509::NameConstraints().Check(name).ok());
    RNSIGN_CHECK(!allowed->Covers(name) || name.tag == x509::AltName::kUri);
    for (const x509::AltName& subtree : claims.names) {
      const x509::NameConstraints constraints{{subtree}, {subtree}};
      RNSIGN_CHECK(subtree.tag != name.tag || subtree.OtherType() != name.OtherType() ||
                   !constraints.Check(name).ok());
      constraints.CheckForClients(name).IgnoreError();
      constraints.CheckReadable(/*is_critical=*/true).IgnoreError();
    }
  }
  const auto key = x509::SubjectKey::Read(claims.public_key);
  return key.ok() && key->CheckForClients().ok() && x509::Verify(parts, *key).ok();
}

bool FuzzDer(std::string_view input) {
  if (const auto summary = record::Summary::Of(std::string(input)); summary.ok())
    RNSIGN_CHECK(IsPrintable(summary->subject));
  if (const auto crl = x509::Crl::Read(input); crl.ok())
    return crl->ForEachEntry([](auto&&...) { return absl::OkStatus(); }).ok();
  if (const auto request = x509::Request::Read(input); request.ok())
    return ExamineClaims(request->claims, request->parts);
  if (const auto certificate = x509::Certificate::Read(input); certificate.ok())
    return ExamineClaims(certificate->claims, certificate->parts);
  const auto constraints = x509::NameConstraints::Read(input);
  return constraints.ok() && constraints->CheckReadable(/*is_critical=*/true).ok();
}

bool FuzzJwk(std::string_view input) {
  const auto keys = DecodeJwk(input);
  return keys.ok() && !keys->empty();
}

bool FuzzManifest(std::string_view input) {
  const auto entry = issue::PastEntry::Read(input);
  RNSIGN_CHECK(!entry.ok() || entry->file.find('/') == std::string::npos);
  return issue::CompareHeaders(input, kHeader).ok() || entry.ok();
}

bool FuzzIndex(std::string_view input) {
  const auto line = import::IndexLine::Read(input);
  RNSIGN_CHECK(!line.ok() || IsPrintable(line->certificate.subject));
  return line.ok();
}

// As a template, and as the cell of one.
bool FuzzTemplate(std::string_view input) {
  const std::array<std::string, 1> cells = {std::string(input)};
  const auto templates =
      issue::RowTemplates::Parse({"CN={id}", {"URI:urn:example:{id}"}, "{id}.crt"});
  const auto row = templates->Assign(cells);
  RNSIGN_CHECK(!row.ok() || (x509::DistinguishedName::Read(*row->subject)->attributes.size() == 1 &&
                             row->names->size() == 1 && row->file.find('/') == std::string::npos));
  return row.ok() || issue::RowTemplates::Parse({.subject = cells[0]}).ok() ||
         issue::RowTemplates::Parse({.names = {cells[0]}}).ok();
}

bool FuzzKms(std::string_view input) {
  using Level = server::KmsName::Level;
  const auto name = server::KmsName::Parse(input, Level::kVersion);
  if (name.ok())
    RNSIGN_CHECK(
        input.ends_with(absl::StrCat("/", name->key, "/cryptoKeyVersions/", name->version)));
  const server::KmsFields fields = {{"name", "a"}, {"state", "ENABLED"}};
  const auto filter = server::KmsFilter::Parse(input, fields);
  return name.ok() || (filter.ok() && filter->Matches(fields)) ||
         server::IsDescending(input).ok() || server::KmsName::Parse(input, Level::kKey).ok() ||
         server::KmsName::Parse(input, Level::kKeyRing).ok();
}

// All but the items. A group's start and its end are one each.
size_t OtherFields(const google::protobuf::UnknownFieldSet& fields, bool in_group = false) {
  using Field = google::protobuf::UnknownField;
  size_t count = 0;
  for (int i = 0; i < fields.field_count(); ++i) {
    const Field& field = fields.field(i);
    const bool is_item = !in_group && field.type() == Field::TYPE_LENGTH_DELIMITED &&
                         (field.number() == v1::SignBatchRequest::kMessagesFieldNumber ||
                          field.number() == v1::SignBatchRequest::kDigestsFieldNumber);
    count +=
        field.type() == Field::TYPE_GROUP ? 2 + OtherFields(field.group(), true) : size_t{!is_item};
  }
  return count;
}

bool HasTooManyFields(std::string_view valid_request) {
  google::protobuf::UnknownFieldSet fields;
  RNSIGN_CHECK(fields.ParseFromString(valid_request));
  return OtherFields(fields) > 256;
}

// Protobuf refuses a tag or a length of more than five bytes. Those of an item never reach it.
bool MayHavePaddedNumber(std::string_view input) {
  const auto continues = [](uint8_t byte, uint8_t bit) { return (byte & bit) != 0; };
  return !std::ranges::search_n(AsBytes(input), 5, uint8_t{0x80}, continues).empty();
}

// A request is refused just when Protobuf refuses it or it has too many fields, and otherwise means
// what it means to Protobuf.
bool FuzzWire(std::string_view input) {
  v1::SignBatchRequest ours, theirs;
  server::ItemList list;
  absl::SetMinLogLevel(
      absl::LogSeverityAtLeast::kFatal);  // Protobuf logs each string that is not UTF-8.
  const bool accepted = server::ParseRequest(AsBytes(input), ours, list).ok();
  if (!theirs.ParseFromString(input)) {
    RNSIGN_CHECK(!accepted || MayHavePaddedNumber(input));
    return false;
  }
  RNSIGN_CHECK(accepted == !HasTooManyFields(input));
  if (!accepted) return false;
  RNSIGN_CHECK(std::cmp_equal(list.count, theirs.messages_size() + theirs.digests_size()));
  RNSIGN_CHECK(list.is_mixed == (!theirs.messages().empty() && !theirs.digests().empty()));
  if (list.is_mixed || list.count > list.items.size()) return true;
  for (const ByteView item : list.items)
    (theirs.digests().empty() ? ours.mutable_messages() : ours.mutable_digests())
        ->Add(std::string(AsText(item)));
  RNSIGN_CHECK(ours.SerializeAsString() == theirs.SerializeAsString());
  return true;
}

}  // namespace

std::vector<FuzzTarget> FuzzTargets(const std::filesystem::path& data) {
  std::vector<std::string> files, ders, jwks;
  const std::filesystem::recursive_directory_iterator tree(data);
  for (const std::filesystem::path& path :
       std::set<std::filesystem::path>(begin(tree), end(tree))) {
    if (!is_regular_file(path)) continue;
    const std::string& file = files.emplace_back(AsText(ReadSmallFile(path).value()));
    if (FuzzJwk(file)) jwks.push_back(file);
    for (const ArmoredObject& object :
         Unarmor(AsBytes(file)).value_or(std::vector<ArmoredObject>())) {
      if (object.der.ok() && object.label.find("CERTIFICATE") != std::string::npos)
        ders.emplace_back(AsText(*object.der));
    }
  }
  const std::string host = der::Sequence(der::Write(x509::AltName::kDns, "example.com"));
  ders.push_back(der::Sequence(der::Write(der::Group(0), host), der::Write(der::Group(1), host)));
  std::string most_fields;
  for (int i = 0; i < 256; ++i) most_fields += "\x78\x01";
  return {
      {"text", FuzzText, files},
      {"der", FuzzDer, ders},
      {"jwk", FuzzJwk, jwks},
      {"manifest",
       FuzzManifest,
       {std::string(kHeader), R"({"index":1,"sha256":"00","status":"issued","file":"a.pem",)"
                              R"("output_bytes":900,"output_sha256":"11"})"}},
      {"index",
       FuzzIndex,
       {"R\t400101000000Z\t250101000000Z,keyTime,20240101000000Z\t0A\tunknown\t/CN=\\xC3\\xA9\\/"
        "1"}},
      {"template", FuzzTemplate, {"007", "O=A\\, B,CN={id?}", "DNS:{a}.example.com,IP:{b}"}},
      {"wire",
       FuzzWire,
       {"\x0a\x01k\x10\x01\x1a\x02hi\x1a\x01!\x38\x81\x01", "\x22\x04sha2\x28\x02\x30\x07\x7d....",
        "\x1a\x01!\x7b\x1a\x01?\x73\x79........\x74\x7c\x1a\x01!", most_fields}},
      {"kms",
       FuzzKms,
       {"projects/p/locations/l/keyRings/r/cryptoKeys/k/cryptoKeyVersions/12", "name desc",
        R"(state=ENABLED AND NOT name:"b" OR state != DISABLED)"}},
      AgentTarget(),
      ModuleTarget(data)};
}

}  // namespace rnsign::testing
