// Signs the lines of standard input as they come. Line n of the output belongs to line n of the
// input, and is empty if that line failed.
#pragma once

#include "cli/progress.h"
#include "client/pipeline.h"
#include "core/line_reader.h"

namespace rnsign::cli {

// What is signed of a line, and what is written for it.
class LineForm {
 public:
  virtual ~LineForm() = default;

  // Reads one item, and adds it to the pipeline. Gives false when there is none.
  virtual absl::StatusOr<bool> AddNext(Pipeline& pipeline) = 0;
  // Is given the result of each wait for the pipeline. A form that can get over an error restarts
  // the pipeline, and adds its unwritten items again.
  virtual absl::Status Recover(absl::Status status, Pipeline& /*pipeline*/) { return status; }
  // These two are about the oldest item that has not been written. `Write` gets no signature if it
  // failed.
  virtual size_t BlankLinesBefore() const { return 0; }
  virtual void Write(std::optional<ByteView> signature, std::string& out) = 0;
};

class LineSigner {
 public:
  LineSigner(Client& client, const SignOptions& options);

  Pipeline& pipeline() { return pipeline_; }
  bool can_write() const { return written_.ok(); }
  // Standard input, for the form to read.
  LineReader Input();
  absl::Status Run(LineForm& form);
  void Warn(std::string_view message) { progress_.Warn(message); }

 private:
  absl::Status SignAll();
  void EstimateLinesLeft(ByteView text, size_t file_bytes);
  absl::Status CatchUp(const File& input);
  absl::Status Emit(const absl::StatusOr<ByteView>& signature);
  absl::Status WriteOutput();

  Client& client_;
  size_t bytes_read_ = 0, lines_read_ = 0;
  LineForm* form_ = nullptr;
  Progress progress_{"lines", std::nullopt};
  size_t lines_ = 0;
  std::string output_;
  absl::Status written_;
  Pipeline pipeline_;
};

}  // namespace rnsign::cli
