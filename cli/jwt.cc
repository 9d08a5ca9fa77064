// Turns JSON Lines of claims into compact JSON Web Tokens (RFC 7519).
#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include <set>

#include "cli/key_source.h"
#include "cli/line_signer.h"
#include "client/same_key.h"
#include "core/json.h"
#include "core/keys/public_jwk.h"

namespace rnsign::cli {
namespace {

constexpr size_t kMaxClaimsBytes = size_t{1} << 20;
// Of tokens that wait for their signatures.
constexpr size_t kMaxWaitingBytes = size_t{64} << 20;

// Verifiers disagree on which of two claims with one name counts, so there may not be two.
absl::Status CheckClaims(std::string_view text) {
  using Json = nlohmann::json;
  std::set<std::string> names;
  absl::Status repeated;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth == 1 && event == Json::parse_event_t::key &&
        !names.insert(parsed.get<std::string>()).second)
      repeated.Update(Invalid("the claim ", Quote(parsed.get<std::string>()), " comes twice"));
    return depth == 0;  // Nothing within is kept.
  };
  RNSIGN_TRY(ParseJson<Json>(text, watch).status());
  return text.starts_with('{') ? repeated : Invalid("the claims must be a JSON object");
}

// The payload is the line as it was written, so no number or escape in it changes.
class ClaimLines final : public LineForm {
 public:
  ClaimLines(LineReader reader, const PublicKey& key, Algorithm algorithm)
      : reader_(std::move(reader)),
        header_(absl::WebSafeBase64Escape(absl::StrCat(R"({"alg":")", Describe(algorithm).name,
                                                       R"(","kid":")", Thumbprint(key),
                                                       R"(","typ":"JWT"})"))) {}

  absl::StatusOr<bool> AddNext(Pipeline& pipeline) override {
    if (waiting_bytes_ > kMaxWaitingBytes) RNSIGN_TRY(pipeline.Finish());
    size_t blank_lines = 0;
    for (;; ++blank_lines) {
      RNSIGN_ASSIGN(const bool more, reader_.Next(line_, kMaxClaimsBytes + 1));
      if (!more) return false;
      if (!Claims().empty() || line_.size() > kMaxClaimsBytes) break;
    }
    const absl::Status status = line_.size() > kMaxClaimsBytes
                                    ? Invalid("it is longer than the limit of 1 MiB")
                                    : CheckClaims(Claims());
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

  LineReader reader_;
  std::string header_, line_;
  std::deque<Token> waiting_;
  size_t waiting_bytes_ = 0;
};

absl::Status MakeTokens(const KeySource& source) {
  return source.WithSigner([](Client& client, SignOptions options) -> absl::Status {
    RNSIGN_ASSIGN(const PublicKeyInfo info, client.GetPublicKey(options.key, options.key_version));
    RNSIGN_TRY(HoldToKeyOf(info, options));
    RNSIGN_ASSIGN(const PublicKey key,
                  ParsePublicKey(AsBytes(info.pem), {.allow_weak_keys = true}));
    LineSigner signer(client, options);
    signer.SpotCheckWith(key);
    ClaimLines form(signer.Input(), key, options.algorithm);
    return signer.Run(form);
  });
}

}  // namespace

Action DefineJwt(CLI::App& command) {
  SetHelp(command, "Turn JSON Lines of claims into tokens",
          R"(  echo '{"sub": "billing"}' | rnsign jwt --key key.pem
  rnsign jwt --server 127.0.0.1:50051 --key tokens --alg PS256 < claims > tokens)");
  const auto source = std::make_shared<KeySource>();
  source->AddSignerFlags(command);
  source->AddUrgentFlag(command);
  return [=] { return MakeTokens(*source); };
}

}  // namespace rnsign::cli
