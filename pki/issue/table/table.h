// The rows of a table, as a job's inputs.
//
// The table and the files that it names are read once, before anything is signed. What the rows
// need is kept in a temporary file, so nothing that changes afterwards can reach a certificate.
#pragma once

#include <functional>

#include "core/file.h"
#include "pki/issue/inputs.h"
#include "pki/issue/table/row_templates.h"

namespace rnsign::issue {

struct TableOptions {
  std::string path;  // A file, a pipe, or "-" for standard input.
  TemplateTexts templates;
  // Called for each row as it is first read.
  std::function<void(double fraction_read)> on_row = [](double) {};
};

class Table final : public Inputs {
 public:
  // Fails if two rows would share a file. A bad row is no failure.
  static absl::StatusOr<std::unique_ptr<Table>> Open(const TableOptions& options,
                                                     const std::filesystem::path& spool_folder);

  const std::vector<std::string>& warnings() const { return warnings_; }

  const std::string& fingerprint() const override { return fingerprint_; }
  absl::StatusOr<std::vector<Part>> Next() override;
  void Rewind() override { next_group_ = 0; }

 private:
  class Loader;
  struct Row;

  Table(std::string path, RowTemplates templates, File spool)
      : path_(std::move(path)), templates_(std::move(templates)), spool_(std::move(spool)) {}

  Entry EntryOf(Row row) const;

  std::string path_;
  bool is_pipe_ = false;
  RowTemplates templates_;
  File spool_;
  std::vector<size_t> group_starts_ = {0};  // In the spool, and last its end.
  size_t next_group_ = 0;
  std::string fingerprint_;
  std::vector<std::string> warnings_;
};

}  // namespace rnsign::issue
