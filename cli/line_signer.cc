#include "cli/line_signer.h"

#include <algorithm>

namespace rnsign::cli {

LineSigner::LineSigner(Client& client, const SignOptions& options)
    : client_(client),
      pipeline_(client, options,
                [this](const absl::StatusOr<ByteView>& signature) { return Emit(signature); }) {
  pipeline_.AfterEachBatch([this] { return WriteOutput(); });
}

LineReader LineSigner::Input() {
  return LineReader(
      File::StandardInput(), [this](const File& input) { return CatchUp(input); },
      [this](ByteView text, size_t file_bytes) { EstimateLinesLeft(text, file_bytes); });
}

// Of a pipe, nothing can be said.
void LineSigner::EstimateLinesLeft(ByteView text, size_t file_bytes) {
  const std::optional<InputPosition> input = PositionInStandardInput();
  if (!input || file_bytes == 0) return;
  const size_t lines = std::ranges::count(text, '\n');
  lines_read_ += lines;
  bytes_read_ += file_bytes;
  const double unread =
      static_cast<double>(input->size - input->offset) / static_cast<double>(bytes_read_);
  client_.ExpectSignatures(lines + static_cast<size_t>(unread * static_cast<double>(lines_read_)));
}

absl::Status LineSigner::Run(LineForm& form) {
  form_ = &form;
  const absl::Status status = SignAll();
  // What was signed before a failure is still written.
  if (written_.ok()) written_ = WriteOutput();
  RNSIGN_TRY(written_);
  RNSIGN_TRY(Annotate(status, absl::StrCat("stopped at line ", lines_ + 1)));
  return progress_.Summary();
}

absl::Status LineSigner::SignAll() {
  absl::StatusOr<bool> more = true;
  while (more.value_or(false)) more = form_->AddNext(pipeline_);
  do {
    RNSIGN_TRY(form_->Recover(pipeline_.Finish(), pipeline_));
  } while (!pipeline_.idle());
  return more.status();
}

// The writer may be waiting for our answers before it sends more.
absl::Status LineSigner::CatchUp(const File& input) {
  do {
    const std::chrono::milliseconds wait(pipeline_.idle() ? 0 : 1);
    RNSIGN_TRY(form_->Recover(pipeline_.Flush(wait), pipeline_));
    RNSIGN_TRY(WriteOutput());
  } while (!pipeline_.idle() && !input.Readable(0));
  return absl::OkStatus();
}

absl::Status LineSigner::Emit(const absl::StatusOr<ByteView>& signature) {
  constexpr size_t kChunkBytes = size_t{1} << 16;
  for (size_t blank = form_->BlankLinesBefore(); blank > 0; --blank, ++lines_) {
    output_.push_back('\n');
    if (output_.size() >= kChunkBytes) RNSIGN_TRY(WriteOutput());
  }
  ++lines_;
  form_->Write(signature.ok() ? std::optional(*signature) : std::nullopt, output_);
  output_.push_back('\n');
  progress_.Step(signature.ok() ? absl::OkStatus()
                                : Annotate(signature.status(), absl::StrCat("line ", lines_)));
  return output_.size() < kChunkBytes ? absl::OkStatus() : WriteOutput();
}

absl::Status LineSigner::WriteOutput() {
  written_ = File::StandardOutput().Write(AsBytes(output_));
  output_.clear();
  return written_;
}

}  // namespace rnsign::cli
