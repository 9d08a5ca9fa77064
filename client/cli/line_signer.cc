#include "client/cli/line_signer.h"

#include "client/cli/commands.h"

namespace rnsign::cli {

LineSigner::LineSigner(Client& client, const SignOptions& options)
    : pipeline_(client, options,
                [this](const absl::StatusOr<ByteView>& signature) { return Emit(signature); }) {}

LineReader LineSigner::Input() {
  return LineReader(File::StandardInput(), [this](const File& input) { return CatchUp(input); });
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
  RNSIGN_TRY(pipeline_.Finish());
  return more.status();
}

// The writer may be waiting for our answers before it sends more.
absl::Status LineSigner::CatchUp(const File& input) {
  do {
    RNSIGN_TRY(pipeline_.Flush(std::chrono::milliseconds(pipeline_.idle() ? 0 : 1)));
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
  signature.ok() ? progress_.Succeeded()
                 : progress_.Failed(Annotate(signature.status(), absl::StrCat("line ", lines_)));
  return output_.size() < kChunkBytes ? absl::OkStatus() : WriteOutput();
}

absl::Status LineSigner::WriteOutput() {
  written_ = Print(output_);
  output_.clear();
  return written_;
}

}  // namespace rnsign::cli
