#include "pki/issue/table/row_templates.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

#include "core/text.h"
#include "pki/issue/fixed_subject.h"
#include "pki/x509/oids.h"
#include "pki/x509/syntax.h"

namespace rnsign::issue {
namespace {

using x509::AltName;

absl::Status AnyPart(std::string_view /*cell*/) { return absl::OkStatus(); }

std::optional<std::string> ParseTypeInAnyCase(const std::string& name) {
  if (absl::EqualsIgnoreCase(name, "serialNumber")) return std::string(oid::kSerialNumber);
  for (const char* spelling : {"E", "email", "emailAddress"}) {
    if (absl::EqualsIgnoreCase(name, spelling)) return std::string(oid::kEmailAddress);
  }
  // To OpenSSL "uid" is another type than "UID", which is the one that people mean.
  const auto in_capitals = x509::ParseAttributeType(absl::AsciiStrToUpper(name));
  return in_capitals ? in_capitals : x509::ParseAttributeType(name);
}

// Programs read hosts and mailboxes out of these, and a common name can become an alternative name.
bool MayNameHost(std::string_view type) {
  return type == oid::kCommonName || type == oid::kEmailAddress || type == oid::kUnstructuredName;
}

absl::Status CheckHasNoneOf(std::string_view marks, std::string_view cell) {
  const size_t at = cell.find_first_of(marks);
  if (at == cell.npos) return absl::OkStatus();
  return Invalid(Quote(cell), " has a ", cell.substr(at, 1),
                 ", which would change what the name stands for");
}

absl::Status CheckPartOfHost(std::string_view cell) { return CheckHasNoneOf("*@\\", cell); }

// A cell must not make a name stand for more hosts, or for another place, than its template shows.
absl::Status CheckPartOfName(std::string_view kind, std::string_view outline,
                             std::string_view cell) {
  if (kind == "hardware") return absl::OkStatus();
  if (kind != "uri") return CheckPartOfHost(cell);
  if (cell == "." || cell == "..")
    return Invalid(Quote(cell), " would change what the name stands for");
  return CheckHasNoneOf(absl::StartsWithIgnoreCase(outline, "urn:") ? "/?#" : "/?#@\\%", cell);
}

absl::StatusOr<AltName> MakeName(std::string_view kind, const std::string& text) {
  AltName name{kind == "dns"   ? AltName::kDns
               : kind == "uri" ? AltName::kUri
                               : AltName::kEmail,
               text};
  if (kind == "upn") name = AltName::Upn(text);
  if (kind == "hardware") {
    const size_t colon = text.find(':');
    const auto type = der::ParseOid(absl::StripAsciiWhitespace(text.substr(0, colon)));
    name = AltName::HardwareModule(type.value_or(""), text.substr(colon + 1));
  }
  if (kind == "ip") {
    const std::optional<std::string> address = x509::ParseIpAddress(text);
    if (!address) return Invalid(Quote(text), " is not an IP address");
    name = {AltName::kIp, *address};
  }
  RNSIGN_TRY(name.Check());
  RNSIGN_TRY(name.CheckForClients());
  return name;
}

absl::Status CheckFileName(std::string_view name) {
  constexpr size_t kMaxBytes = 255;
  if (name.find_first_of("/\\") != name.npos)
    return Invalid("the file's name ", Quote(name), " has a slash, and it cannot name a folder");
  if (name.starts_with('.') || name == "lost+found")
    return Invalid("the file's name ", Quote(name), " would hide the file");
  if (name.size() <= kMaxBytes) return absl::OkStatus();
  return Invalid("the file's name ", Quote(name), " has more than ", kMaxBytes, " bytes");
}

absl::Status Blame(const absl::Status& status, std::string_view columns) {
  return columns.empty() ? status : Annotate(status, columns);
}

}  // namespace

absl::StatusOr<RowTemplates> RowTemplates::Parse(const TemplateTexts& texts) {
  RowTemplates templates;
  const auto parse = [&](auto member, std::string_view flag, std::string_view text) {
    if (text.empty()) return absl::OkStatus();
    return Annotate(
        IsPrintable(text) ? (templates.*member)(text) : Invalid("it is not printable UTF-8"),
        absl::StrCat(flag, " ", Quote(text)));
  };
  RNSIGN_TRY(parse(&RowTemplates::ParseSubject, "the subject", texts.subject));
  for (const std::string& text : texts.names)
    RNSIGN_TRY(parse(&RowTemplates::ParseNames, "--san", text));
  RNSIGN_TRY(parse(&RowTemplates::ParseFileName, "--file-name", texts.file_name));
  return templates;
}

absl::Status RowTemplates::ParseSubject(std::string_view text) {
  const char separator = absl::ConsumePrefix(&text, "/") ? '/' : ',';
  RNSIGN_ASSIGN(std::vector<Template> items, Template::Parse(text, separator, columns_));
  for (Template& item : items) {
    const std::string whole = Quote(item.Outline());
    const std::optional<std::string> type = ParseTypeInAnyCase(item.TakeLabel('=').value_or(""));
    if (!type) {
      return Invalid(whole, " is not an attribute such as O=Example; within a value, write \\",
                     std::string(1, separator));
    }
    if (HasAnotherAttribute(item.Outline(), separator == ',' ? "/+;" : "+;,")) {
      return Invalid(whole, " is several attributes; put ", separator == ',' ? "commas" : "slashes",
                     " between them");
    }
    if (!item.has_gaps()) RNSIGN_TRY(x509::WriteRelativeName(*type, item.Outline()).status());
    attributes_.push_back({*type, item, item.Columns()});
  }
  return absl::OkStatus();
}

absl::Status RowTemplates::ParseNames(std::string_view text) {
  constexpr std::array<std::string_view, 6> kKinds = {"dns", "ip",  "email",
                                                      "uri", "upn", "hardware"};
  RNSIGN_ASSIGN(std::vector<Template> items, Template::Parse(text, ',', columns_));
  for (Template& item : items) {
    const std::string kind = absl::AsciiStrToLower(item.TakeLabel(':').value_or(""));
    if (std::ranges::count(kKinds, kind) == 0)
      return Invalid("each name must start with DNS:, IP:, email:, URI:, UPN: or hardware:");
    Template rest = item;
    if (kind == "hardware" && !der::ParseOid(rest.TakeLabel(':').value_or("")))
      return Invalid("a hardware module's name is like hardware:1.3.6.1.4.1.32473.1:{serial}");
    if (!item.has_gaps()) RNSIGN_TRY(MakeName(kind, item.Outline()).status());
    names_.push_back({kind, item, item.Columns()});
  }
  return absl::OkStatus();
}

absl::Status RowTemplates::ParseFileName(std::string_view text) {
  RNSIGN_ASSIGN(const auto items, Template::Parse(text, std::nullopt, columns_));
  file_name_ = items.front();
  return items.front().Outline().empty() ? Invalid("it is empty")
                                         : CheckFileName(items.front().Outline());
}

absl::StatusOr<std::string> RowTemplates::FileName(Cells cells) const {
  if (!file_name_) return "";
  RNSIGN_ASSIGN(const std::optional<std::string> name, file_name_->Fill(cells, AnyPart));
  const absl::Status status = name ? CheckFileName(*name) : Invalid("the cell is empty");
  if (name && status.ok()) return *name;
  return Blame(status, file_name_->Columns());
}

absl::StatusOr<Assignment> RowTemplates::Assign(Cells cells) const {
  Assignment assignment;
  std::string relative_names;
  for (const auto& [type, value, columns] : attributes_) {
    RNSIGN_ASSIGN(const std::optional<std::string> text,
                  value.Fill(cells, MayNameHost(type) ? CheckPartOfHost : AnyPart));
    if (!text) continue;
    const absl::StatusOr<std::string> attribute = x509::WriteRelativeName(type, *text);
    RNSIGN_TRY(Blame(attribute.status(), columns));
    relative_names += *attribute;
    if (value.has_gaps()) assignment.origins.push_back({*text, columns});
  }
  std::vector<AltName> names;
  for (const Item& item : names_) {
    const auto check_part = [&](std::string_view cell) {
      return CheckPartOfName(item.kind, item.value.Outline(), cell);
    };
    RNSIGN_ASSIGN(const std::optional<std::string> text, item.value.Fill(cells, check_part));
    if (!text) continue;
    absl::StatusOr<AltName> name = MakeName(item.kind, *text);
    RNSIGN_TRY(Blame(name.status(), item.columns));
    if (item.value.has_gaps())
      assignment.origins.push_back({item.kind == "ip" ? name->Text() : *text, item.columns});
    names.push_back(*std::move(name));
  }
  if (!attributes_.empty()) assignment.subject = der::Sequence(relative_names);
  // The names that a request asked for went with the subject that it asked for.
  if (!attributes_.empty() || !names_.empty()) assignment.names = std::move(names);
  RNSIGN_ASSIGN(assignment.file, FileName(cells));
  return assignment;
}

absl::StatusOr<std::string> ParseName(std::string_view text) {
  if (text.empty()) return Invalid("the subject is empty");
  RNSIGN_ASSIGN(const RowTemplates templates, RowTemplates::Parse({.subject = std::string(text)}));
  if (!templates.columns().empty())
    return Invalid(Quote(text), " has braces, and there is no table to fill them from");
  RNSIGN_ASSIGN(const Assignment assignment, templates.Assign({}));
  return assignment.subject.value_or("");
}

}  // namespace rnsign::issue
