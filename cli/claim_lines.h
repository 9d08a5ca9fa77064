// Lines of claims in, and tokens out. The payload is the line as it was written, so no number or
// escape in it changes.
#pragma once

#include <deque>
#include <map>

#include "cli/line_signer.h"
#include "cli/token_signing_key.h"

namespace rnsign::cli {

class ClaimLines final : public LineForm {
 public:
  // How to move to whichever version is active.
  struct Following {
    std::function<absl::StatusOr<TokenSigningKey>()> fetch_active;
    std::chrono::milliseconds patience;  // For replicas that disagree.
  };

  // Needs: the signer has the options of `key`.
  ClaimLines(LineSigner& signer, TokenSigningKey key, std::string_view type,
             std::optional<Following> following);

  absl::StatusOr<bool> AddNext(Pipeline& pipeline) override;
  absl::Status Recover(absl::Status status, Pipeline& pipeline) override;
  size_t BlankLinesBefore() const override { return waiting_.front().blank_lines_before; }
  void Write(std::optional<ByteView> signature, std::string& out) override;

  void ReportCountedWarnings();

 private:
  using TimePoint = std::chrono::steady_clock::time_point;

  struct Token {
    size_t blank_lines_before;
    absl::Status fault;
    std::string signed_part;
  };

  std::string_view Claims() const;
  absl::Status CheckLine();
  static absl::Status Send(const Token& token, Pipeline& pipeline);
  absl::Status RenewHeader();
  absl::Status SignAgain(Pipeline& pipeline);

  LineSigner& signer_;
  LineReader reader_;
  TokenSigningKey key_;
  std::optional<Following> following_;
  TimePoint fetched_ = std::chrono::steady_clock::now();
  std::string type_, line_;
  size_t lines_read_ = 0;
  std::map<std::string, size_t> warned_lines_;
  std::deque<Token> waiting_;
  size_t waiting_bytes_ = 0;
  // Since the last token was written.
  size_t failed_tries_ = 0;
  TimePoint first_failure_;
};

}  // namespace rnsign::cli
