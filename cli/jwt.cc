// Turns JSON Lines of claims into compact JSON Web Tokens (RFC 7519).
#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include <map>

#include "cli/claims.h"
#include "cli/key_source.h"
#include "cli/kid.h"
#include "cli/line_signer.h"
#include "client/same_key.h"
#include "core/json.h"

namespace rnsign::cli {
namespace {

constexpr size_t kMaxClaimsBytes = size_t{1} << 20;
// Of tokens that wait for their signatures.
constexpr size_t kMaxWaitingBytes = size_t{64} << 20;
// How many lines get any one warning. The others are only counted.
constexpr size_t kMaxWarnedLines = 5;

struct JwtFlags {
  KeySource source;
  KidChoice kid;
  std::string type = "JWT";
};

std::string EncodeHeader(Algorithm algorithm, std::string_view kid, std::string_view type) {
  return absl::WebSafeBase64Escape(
      ToJsonText(nlohmann::json{{"alg", Describe(algorithm).name}, {"kid", kid}, {"typ", type}}));
}

// The payload is the line as it was written, so no number or escape in it changes.
class ClaimLines final : public LineForm {
 public:
  ClaimLines(LineSigner& signer, Algorithm algorithm, std::string_view kid, std::string_view type)
      : signer_(signer),
        reader_(signer.Input()),
        type_(type),
        header_(EncodeHeader(algorithm, kid, type)) {}

  absl::StatusOr<bool> AddNext(Pipeline& pipeline) override {
    if (waiting_bytes_ > kMaxWaitingBytes) RNSIGN_TRY(pipeline.Finish());
    size_t blank_lines = 0;
    for (;; ++blank_lines) {
      RNSIGN_ASSIGN(const bool more, reader_.Next(line_, kMaxClaimsBytes + 1));
      if (!more) return false;
      if (!Claims().empty() || line_.size() > kMaxClaimsBytes) break;
    }
    lines_read_ += blank_lines + 1;
    const absl::Status status = CheckLine();
    // The pipeline may have it written, and dropped from the queue, before it returns.
    const std::string signed_part =
        status.ok() ? absl::StrCat(header_, ".", absl::WebSafeBase64Escape(Claims())) : "";
    waiting_.push_back({blank_lines, signed_part});
    waiting_bytes_ += signed_part.size();
    RNSIGN_TRY(status.ok() ? pipeline.AddMessage(AsBytes(signed_part))
                           : pipeline.AddFailure(status));
    return true;
  }

  size_t BlankLinesBefore() const override { return waiting_.front().blank_lines_before; }

  void Write(std::optional<ByteView> signature, std::string& out) override {
    const std::string& signed_part = waiting_.front().signed_part;
    if (signature)
      absl::StrAppend(&out, signed_part, ".", absl::WebSafeBase64Escape(AsText(*signature)));
    waiting_bytes_ -= signed_part.size();
    waiting_.pop_front();
  }

  void ReportCountedWarnings() {
    for (const auto& [warning, lines] : warned_lines_) {
      if (lines > kMaxWarnedLines) signer_.Warn(absl::StrCat(lines, " lines in all: ", warning));
    }
  }

 private:
  struct Token {
    size_t blank_lines_before;
    std::string signed_part;
  };

  // Files that were joined leave byte order marks inside, and DOS ends a file with Ctrl-Z.
  std::string_view Claims() const {
    return absl::StripAsciiWhitespace(
        absl::StripSuffix(absl::StripPrefix(line_, "\xef\xbb\xbf"), "\x1a"));
  }

  absl::Status CheckLine() {
    if (line_.size() > kMaxClaimsBytes) return Invalid("it is longer than the limit of 1 MiB");
    RNSIGN_ASSIGN(const std::vector<std::string> warnings, CheckClaims(Claims(), type_));
    for (const std::string& warning : warnings) {
      if (++warned_lines_[warning] <= kMaxWarnedLines)
        signer_.Warn(absl::StrCat("line ", lines_read_, ": ", warning));
    }
    return absl::OkStatus();
  }

  LineSigner& signer_;
  LineReader reader_;
  std::string type_, header_, line_;
  size_t lines_read_ = 0;
  std::map<std::string, size_t> warned_lines_;
  std::deque<Token> waiting_;
  size_t waiting_bytes_ = 0;
};

absl::Status MakeTokens(const JwtFlags& flags) {
  std::string kid;
  const auto choose_kid = [&](const PublicKey& key) -> absl::Status {
    RNSIGN_ASSIGN(kid, flags.kid.OfKeyFile(key));
    return absl::OkStatus();
  };
  const auto sign = [&](Client& client, SignOptions options) -> absl::Status {
    RNSIGN_ASSIGN(const PublicKeyInfo info, client.GetPublicKey(options.key, options.key_version));
    RNSIGN_TRY(HoldToKeyOf(info, options));
    if (!flags.source.server.empty()) {
      RNSIGN_ASSIGN(kid, flags.kid.OfServerKey(info));
    }
    RNSIGN_ASSIGN(const PublicKey key,
                  ParsePublicKey(AsBytes(info.pem), {.allow_weak_keys = true}));
    LineSigner signer(client, options);
    signer.SpotCheckWith(key);
    ClaimLines form(signer, options.algorithm, kid, flags.type);
    const absl::Status status = signer.Run(form);
    form.ReportCountedWarnings();
    return status;
  };
  return flags.source.WithSigner(sign, choose_kid);
}

}  // namespace

Action DefineJwt(CLI::App& command) {
  SetHelp(command, "Turn JSON Lines of claims into tokens",
          R"(  echo '{"sub": "billing"}' | rnsign jwt --key key.pem
  rnsign jwt --key key.jwk --keep-kid --typ at+jwt < claims > access-tokens
  rnsign jwt --server 127.0.0.1:50051 --key tokens --alg PS256 < claims > tokens)");
  const auto flags = std::make_shared<JwtFlags>();
  flags->source.AddSignerFlags(command);
  flags->source.AddUrgentFlag(command);
  flags->kid.AddFlags(command);
  AddOption(command, "--typ", "TYPE", flags->type, "JWT (default), or another such as at+jwt")
      ->check(HeaderText());
  return [=] { return MakeTokens(*flags); };
}

}  // namespace rnsign::cli
