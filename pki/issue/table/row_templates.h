// How a row's cells become its certificate's subject, alternative names and file name.
#pragma once

#include "pki/issue/assignment.h"
#include "pki/issue/table/template.h"

namespace rnsign::issue {

// As the operator wrote them. What is empty is left to the request, or to the job.
struct TemplateTexts {
  std::string subject;             // "CN={id},O=Example", or "/CN={id}/O=Example".
  std::vector<std::string> names;  // Each like "DNS:{id}.example.com,IP:{address?}".
  std::string file_name;
};

// Immutable.
class RowTemplates {
 public:
  static absl::StatusOr<RowTemplates> Parse(const TemplateTexts& texts);

  const std::vector<std::string>& columns() const { return columns_; }

  // Empty without such a template. An error of either names the column.
  absl::StatusOr<std::string> FileName(Cells cells) const;
  absl::StatusOr<Assignment> Assign(Cells cells) const;

 private:
  struct Item {
    std::string kind;  // An attribute's object identifier, or a name's label in lower case.
    Template value;
    std::string columns;
  };

  absl::Status ParseSubject(std::string_view text);
  absl::Status ParseNames(std::string_view text);
  absl::Status ParseFileName(std::string_view text);

  std::vector<std::string> columns_;
  std::vector<Item> attributes_, names_;
  std::optional<Template> file_name_;
};

// The DER of a name that is written as a subject's template is, but has no gaps.
absl::StatusOr<std::string> ParseName(std::string_view text);

}  // namespace rnsign::issue
