#include "cli/inputs.h"
#include "cli/key_source.h"
#include "cli/progress.h"

namespace rnsign::cli {
namespace {

absl::Status Judge(const PublicKey& key, Algorithm algorithm, ByteView digest, ByteView signature) {
  if (signature.size() != key.bytes()) {
    return Invalid("the signature has ", signature.size(), " bytes, and this key's have ",
                   key.bytes());
  }
  if (key.Verifies(algorithm, digest, signature)) return absl::OkStatus();
  return Invalid("the signature is not valid under ", Describe(algorithm).name);
}

absl::Status VerifyFile(const PublicKey& key, Algorithm algorithm, const std::string& file,
                        const std::string& signature_file) {
  RNSIGN_ASSIGN(const auto digest, DigestOfFile(file, algorithm));
  RNSIGN_ASSIGN(SecretBytes signature, ReadSmallFile(signature_file));
  if (signature.size() > key.bytes())
    signature = DecodeBase64(AsText(AsciiOf(signature))).value_or(signature);
  return Annotate(Judge(key, algorithm, digest, signature), Quote(file));
}

absl::Status VerifyFiles(const PublicKey& key, Algorithm algorithm,
                         const std::vector<std::string>& files, const std::string& signatures) {
  Progress progress("files", files.size());
  for (const std::string& file : files) {
    progress.Step(
        VerifyFile(key, algorithm, file, signatures.empty() ? file + ".sig" : signatures));
  }
  return progress.Summary().ok() ? Print(absl::StrCat(files.size(), " verified\n"))
                                 : progress.Summary();
}

absl::Status VerifyLine(const PublicKey& key, Algorithm algorithm,
                        const absl::StatusOr<ByteView>& digest, std::string_view base64) {
  RNSIGN_TRY(digest.status());
  const auto signature = DecodeBase64(base64);
  return signature ? Judge(key, algorithm, *digest, *signature)
                   : Invalid("the signature is not base64");
}

absl::Status VerifyLines(const PublicKey& key, Algorithm algorithm, LineFormat format,
                         const std::string& signatures) {
  constexpr size_t kLongestSignatureLine = 4096;
  RNSIGN_ASSIGN(File signature_file, File::OpenToRead(signatures));
  LineReader signature_lines(std::move(signature_file));
  LineDigester lines(LineReader(File::StandardInput()), format, algorithm);
  Progress progress("lines", std::nullopt);
  for (std::string signature;;) {
    RNSIGN_ASSIGN(const bool has_message, lines.Next());
    RNSIGN_ASSIGN(const bool has_signature, signature_lines.Next(signature, kLongestSignatureLine));
    if (!has_message && !has_signature) break;
    if (!has_message && signature.empty()) continue;
    const std::string line = absl::StrCat("line ", progress.count() + 1);
    if (has_message != has_signature)
      return Invalid(line, has_message ? " has no signature" : " has a signature and no message");
    progress.Step(Annotate(VerifyLine(key, algorithm, lines.digest(), signature), line));
  }
  RNSIGN_TRY(progress.Summary());
  return Print(absl::StrCat(progress.count(), " verified\n"));
}

absl::Status Verify(const KeySource& source, const Inputs& inputs, const std::string& signatures) {
  const Algorithm algorithm = source.options.algorithm;
  RNSIGN_ASSIGN(const PublicKey key, source.FetchPublicKey());
  RNSIGN_TRY(key.Allows(algorithm));
  WarnIfNotForVerifying(key, {{algorithm}});
  return inputs.lines ? VerifyLines(key, algorithm, inputs.format(), signatures)
                      : VerifyFiles(key, algorithm, inputs.files, signatures);
}

}  // namespace

Action DefineVerify(CLI::App& command) {
  SetHelp(command, "Verify signatures, with OpenSSL",
          "  rnsign verify --key public.pem a.txt       # reads a.txt.sig\n"
          "  rnsign verify --key public.pem --lines --signatures signatures < messages");
  const auto source = std::make_shared<KeySource>();
  const auto inputs = std::make_shared<Inputs>();
  const auto signatures = std::make_shared<std::string>();
  source->AddKeyFlags(command);
  AddAlgorithmFlag(command, source->options.algorithm);
  inputs->AddFlags(command);
  command.get_option("--lines")->needs(AddOption(command, "--signatures,--signature", "FILE",
                                                 *signatures, "Default for a file: FILE.sig"));
  return [=] { return Verify(*source, *inputs, *signatures); };
}

}  // namespace rnsign::cli
