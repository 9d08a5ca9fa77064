#include "client/cli/commands.h"
#include "client/cli/progress.h"
#include "client/pipeline.h"

namespace rnsign::cli {
namespace {

using namespace std::chrono_literals;

absl::Status SignFiles(Client& client, const SignOptions& options,
                       const std::vector<std::string>& files) {
  Progress progress("files", files.size());
  Pipeline pipeline(client, options, [&](const absl::StatusOr<ByteView>& signature) {
    const std::string& file = files[progress.count()];
    absl::Status status = signature.status();
    if (status.ok())
      status = file == "-" ? Print(AsText(*signature)) : ReplaceFile(file + ".sig", *signature);
    status.ok() ? progress.Succeeded() : progress.Failed(status);
    return absl::OkStatus();
  });
  for (const std::string& file : files) {
    const auto digest = DigestOfFile(file, options.algorithm);
    RNSIGN_TRY(digest.ok() ? pipeline.AddDigest(*digest) : pipeline.AddFailure(digest.status()));
  }
  RNSIGN_TRY(pipeline.Finish());
  return progress.Summary();
}

// Line n of the output belongs to line n of the input, and is empty if that line failed.
class LineSigner {
 public:
  LineSigner(Client& client, const SignOptions& options)
      : algorithm_(options.algorithm),
        pipeline_(client, options,
                  [this](const absl::StatusOr<ByteView>& signature) { return Emit(signature); }) {}

  absl::Status Run(LineFormat format) {
    const absl::Status status = SignAll(format);
    // What was signed before a failure is still written.
    if (written_.ok()) written_ = WriteOutput();
    RNSIGN_TRY(written_);
    RNSIGN_TRY(Annotate(status, absl::StrCat("stopped at line ", progress_.count() + 1)));
    return progress_.Summary();
  }

 private:
  absl::Status SignAll(LineFormat format) {
    LineDigester lines(
        LineReader(File::StandardInput(), [this](const File& input) { return CatchUp(input); }),
        format, algorithm_);
    absl::StatusOr<bool> more;
    while ((more = lines.Next()).value_or(false)) {
      const auto& digest = lines.digest();
      RNSIGN_TRY(digest.ok() ? pipeline_.AddDigest(*digest)
                             : pipeline_.AddFailure(digest.status()));
    }
    RNSIGN_TRY(pipeline_.Finish());
    return more.status();
  }

  // The writer may be waiting for our answers before it sends more.
  absl::Status CatchUp(const File& input) {
    do {
      RNSIGN_TRY(pipeline_.Flush(pipeline_.idle() ? 0ms : 1ms));
      RNSIGN_TRY(WriteOutput());
    } while (!pipeline_.idle() && !input.Readable(0));
    return absl::OkStatus();
  }

  absl::Status Emit(const absl::StatusOr<ByteView>& signature) {
    if (signature.ok()) {
      AppendBase64(*signature, output_);
      progress_.Succeeded();
    } else {
      progress_.Failed(Annotate(signature.status(), absl::StrCat("line ", progress_.count() + 1)));
    }
    output_.push_back('\n');
    return output_.size() < size_t{1} << 16 ? absl::OkStatus() : WriteOutput();
  }

  absl::Status WriteOutput() {
    written_ = Print(output_);
    output_.clear();
    return written_;
  }

  Algorithm algorithm_;
  Progress progress_{"lines", std::nullopt};
  std::string output_;
  absl::Status written_;
  Pipeline pipeline_;
};

}  // namespace

absl::Status Sign(const KeySource& source, const Inputs& inputs) {
  return WithSigner(source, [&](Client& client, const SignOptions& options) {
    return inputs.lines ? LineSigner(client, options).Run(inputs.format)
                        : SignFiles(client, options, inputs.files);
  });
}

}  // namespace rnsign::cli
