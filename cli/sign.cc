#include "cli/inputs.h"
#include "cli/key_source.h"
#include "cli/line_signer.h"

namespace rnsign::cli {
namespace {

absl::Status SignFiles(Client& client, const SignOptions& options,
                       const std::vector<std::string>& files) {
  Progress progress("files", files.size());
  client.ExpectSignatures(files.size());
  Pipeline pipeline(client, options, [&](const absl::StatusOr<ByteView>& signature) {
    const std::string& file = files[progress.count()];
    absl::Status status = signature.status();
    if (status.ok())
      status = file == "-" ? Print(AsText(*signature)) : ReplaceFile(file + ".sig", *signature);
    progress.Step(status);
    return absl::OkStatus();
  });
  for (const std::string& file : files) {
    const auto digest = DigestOfFile(file, options.algorithm);
    RNSIGN_TRY(digest.ok() ? pipeline.AddDigest(*digest) : pipeline.AddFailure(digest.status()));
  }
  RNSIGN_TRY(pipeline.Finish());
  return progress.Summary();
}

// A message or digest in, and a base64 signature out.
class MessageLines final : public LineForm {
 public:
  explicit MessageLines(LineDigester lines) : lines_(std::move(lines)) {}

  absl::StatusOr<bool> AddNext(Pipeline& pipeline) override {
    RNSIGN_ASSIGN(const bool more, lines_.Next());
    const auto& digest = lines_.digest();
    if (more)
      RNSIGN_TRY(digest.ok() ? pipeline.AddDigest(*digest) : pipeline.AddFailure(digest.status()));
    return more;
  }

  void Write(std::optional<ByteView> signature, std::string& out) override {
    if (signature) AppendBase64(*signature, out);
  }

 private:
  LineDigester lines_;
};

absl::Status Sign(const KeySource& source, const Inputs& inputs) {
  return source.WithSigner([&](Client& client, const SignOptions& options) {
    if (!inputs.lines) return SignFiles(client, options, inputs.files);
    LineSigner signer(client, options);
    MessageLines form(LineDigester(signer.Input(), inputs.format(), options.algorithm));
    return signer.Run(form);
  });
}

}  // namespace

Action DefineSign(CLI::App& command) {
  SetHelp(command, "Sign files, or lines of standard input",
          "  rnsign sign --key key.pem a.txt b.txt      # writes a.txt.sig and b.txt.sig\n"
          "  rnsign sign --key key.pem --alg PS256 --lines < messages > signatures\n"
          "  rnsign sign --server 127.0.0.1:50051 --key tokens --lines --digest < digests");
  const auto source = std::make_shared<KeySource>();
  const auto inputs = std::make_shared<Inputs>();
  source->AddSignerFlags(command);
  inputs->AddFlags(command);
  source->AddUrgentFlag(command);
  return [=] { return Sign(*source, *inputs); };
}

}  // namespace rnsign::cli
