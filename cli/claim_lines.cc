#include "cli/claim_lines.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>

#include <thread>

#include "cli/claims.h"
#include "core/random.h"

namespace rnsign::cli {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxClaimsBytes = size_t{1} << 20;
// Of tokens that wait for their signatures.
constexpr size_t kMaxWaitingBytes = size_t{64} << 20;
// How many lines get any one warning. The others are only counted.
constexpr size_t kMaxWarnedLines = 5;
// A reload can change a version's `kid` or certificate, and no signature shows that.
constexpr auto kHeaderLifetime = 10s;
// After this many tries in a row, the next ones are paced, and the time to give up can come.
constexpr size_t kQuickTries = 32;

}  // namespace

ClaimLines::ClaimLines(LineSigner& signer, TokenSigningKey key, std::string_view type,
                       std::optional<Following> following)
    : signer_(signer),
      reader_(signer.Input()),
      key_(std::move(key)),
      following_(std::move(following)),
      type_(type) {
  signer.pipeline().SpotCheckWith(key_.public_key);
  if (following_) signer.pipeline().RestartWithActive(key_.options.key_fingerprint);
}

absl::StatusOr<bool> ClaimLines::AddNext(Pipeline& pipeline) {
  while (waiting_bytes_ > kMaxWaitingBytes) RNSIGN_TRY(Recover(pipeline.Finish(), pipeline));
  size_t blank_lines = 0;
  for (;; ++blank_lines) {
    RNSIGN_ASSIGN(const bool more, reader_.Next(line_, kMaxClaimsBytes + 1));
    if (!more) return false;
    if (!Claims().empty() || line_.size() > kMaxClaimsBytes) break;
  }
  lines_read_ += blank_lines + 1;
  RNSIGN_TRY(RenewHeader());
  Token& token = waiting_.emplace_back(Token{blank_lines, CheckLine()});
  if (token.fault.ok())
    token.signed_part = absl::StrCat(key_.header, ".", absl::WebSafeBase64Escape(Claims()));
  waiting_bytes_ += token.signed_part.size();
  RNSIGN_TRY(Recover(Send(token, pipeline), pipeline));
  return true;
}

// The pipeline may have the token written, and dropped from the queue, before it returns.
absl::Status ClaimLines::Send(const Token& token, Pipeline& pipeline) {
  return token.fault.ok() ? pipeline.AddMessage(AsBytes(token.signed_part))
                          : pipeline.AddFailure(token.fault);
}

absl::Status ClaimLines::RenewHeader() {
  if (!following_ || std::chrono::steady_clock::now() - fetched_ < kHeaderLifetime)
    return absl::OkStatus();
  RNSIGN_ASSIGN(const TokenSigningKey active, following_->fetch_active());
  if (active.public_key == key_.public_key) key_.header = active.header;
  fetched_ = std::chrono::steady_clock::now();
  return absl::OkStatus();
}

// A header is signed, so the `kid` in it is a guess at the version that the server will find
// active. The pipeline ends with FAILED_PRECONDITION when that guess is wrong.
absl::Status ClaimLines::Recover(absl::Status status, Pipeline& pipeline) {
  if (!following_) return status;
  while (absl::IsFailedPrecondition(status) && signer_.can_write()) {
    const TimePoint now = std::chrono::steady_clock::now();
    if (failed_tries_++ == 0) first_failure_ = now;
    if (failed_tries_ > kQuickTries) {
      if (now - first_failure_ >= following_->patience) return status;
      std::this_thread::sleep_for(20ms);
    }
    // Replicas are called in turn. While they disagree, asking before each try could bring the
    // answer of one and the signature of another for ever.
    if (failed_tries_ == 1 || RandomBelow(2) == 0) {
      RNSIGN_ASSIGN(key_, following_->fetch_active());
      fetched_ = now;
    }
    status = SignAgain(pipeline);
  }
  return status;
}

absl::Status ClaimLines::SignAgain(Pipeline& pipeline) {
  pipeline.RestartWithActive(key_.options.key_fingerprint);
  pipeline.SpotCheckWith(key_.public_key);
  for (size_t left = waiting_.size(); left > 0; --left) {
    Token& token = waiting_[waiting_.size() - left];
    if (token.fault.ok()) {
      waiting_bytes_ -= token.signed_part.size();
      token.signed_part.replace(0, token.signed_part.find('.'), key_.header);
      waiting_bytes_ += token.signed_part.size();
    }
    RNSIGN_TRY(Send(token, pipeline));
  }
  return absl::OkStatus();
}

void ClaimLines::Write(std::optional<ByteView> signature, std::string& out) {
  const std::string& signed_part = waiting_.front().signed_part;
  if (signature)
    absl::StrAppend(&out, signed_part, ".", absl::WebSafeBase64Escape(AsText(*signature)));
  waiting_bytes_ -= signed_part.size();
  waiting_.pop_front();
  failed_tries_ = 0;
}

void ClaimLines::ReportCountedWarnings() {
  for (const auto& [warning, lines] : warned_lines_) {
    if (lines > kMaxWarnedLines) signer_.Warn(absl::StrCat(lines, " lines in all: ", warning));
  }
}

// Files that were joined leave byte order marks inside, and DOS ends a file with Ctrl-Z.
std::string_view ClaimLines::Claims() const {
  return absl::StripAsciiWhitespace(
      absl::StripSuffix(absl::StripPrefix(line_, "\xef\xbb\xbf"), "\x1a"));
}

absl::Status ClaimLines::CheckLine() {
  if (line_.size() > kMaxClaimsBytes) return Invalid("it is longer than the limit of 1 MiB");
  RNSIGN_ASSIGN(const std::vector<std::string> warnings, CheckClaims(Claims(), type_));
  for (const std::string& warning : warnings) {
    if (++warned_lines_[warning] <= kMaxWarnedLines)
      signer_.Warn(absl::StrCat("line ", lines_read_, ": ", warning));
  }
  return absl::OkStatus();
}

}  // namespace rnsign::cli
