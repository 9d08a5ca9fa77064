#include "pki/issue/backlog.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "core/log.h"
#include "core/text.h"
#include "pki/issue/decode.h"

namespace rnsign::issue {
namespace {

// Goes by the requests' hashes and not by count, as releases differ on which text is an unreadable
// entry.
class Remainder final : public Backlog {
 public:
  explicit Remainder(const History& history) : history_(history), index_(history.lines.size()) {
    for (const History::Line& line : history.lines) Count(line.request, line.outcome);
    SeekRequest();
  }

  bool repeats_order() const override { return true; }
  bool holds_the_rest() const override { return is_at_end() && unreadable_ == 0; }

  bool Holds(const Entry& entry) override {
    const RequestId request = IdOfRequest(entry.sha256);
    if (is_at_end()) {
      if (request != 0) unreadable_ = 0;
      if (unreadable_ == 0) return true;
      --unreadable_;
    } else if (request == history_.lines[next_].request) {
      ++next_;
      SeekRequest();
    } else if (unreadable_ == 0 && missed_++ == 0) {
      first_missed_ = entry.Place();
    }
    return false;
  }

  void Number(Entry& entry) override {
    entry.index = ++index_;
    Count(IdOfRequest(entry.sha256), entry.outcome);
  }

  absl::Status CheckEnd() const override {
    if (!is_at_end()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "entry ", next_ + 1, " of the manifest is for a request that the inputs do not have ",
          "there, so they changed while an earlier run read them. Choose another output"));
    }
    if (missed_ == 0) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat("an earlier run passed over ", missed_, " of the requests, starting with ",
                     first_missed_, ". Run the command again with --retry-refused"));
  }

  Tally settled() const override { return history_.tally; }
  size_t repeats() const override { return repeats_; }

 private:
  bool is_at_end() const { return next_ == history_.lines.size(); }

  void Count(RequestId request, Outcome outcome) {
    if (outcome == Outcome::kIssued)
      repeats_ += size_t{!issued_.insert(Uint128High64(request)).second};
  }

  void SeekRequest() {
    for (unreadable_ = 0; !is_at_end() && history_.lines[next_].request == 0; ++next_)
      ++unreadable_;
  }

  const History& history_;
  size_t index_;
  size_t next_ = 0;        // The line of the next request to look for.
  size_t unreadable_ = 0;  // The lines between the last one and that.
  size_t missed_ = 0;      // Entries of the inputs that no line accounts for.
  std::string first_missed_;
  absl::flat_hash_set<uint64_t> issued_;
  size_t repeats_ = 0;
};

// What is refused or skipped just as before gets no second line. So the lines that a run adds are
// the same however often it is stopped, and its unrecorded certificates keep their indices.
class Retry final : public Backlog {
 public:
  explicit Retry(const History& history) : index_(history.lines.size()) {
    for (size_t i = 0; i < history.lines.size(); ++i) {
      const History::Line& line = history.lines[i];
      if (line.outcome == Outcome::kIssued) {
        seen_.insert(line.request);
      } else {
        verdicts_.emplace(Verdict(line.request, line.source, line.position, line.outcome), i + 1);
      }
    }
    settled_[Outcome::kIssued] = history.tally[Outcome::kIssued];
  }

  bool repeats_order() const override { return false; }
  bool holds_the_rest() const override { return false; }

  bool Holds(const Entry& entry) override {
    const RequestId request = IdOfRequest(entry.sha256);
    return request == 0 || seen_.insert(request).second;
  }

  void Number(Entry& entry) override {
    const auto earlier = verdicts_.find(Verdict(IdOfRequest(entry.sha256), IdOfSource(entry.source),
                                                entry.position, entry.outcome));
    entry.is_recorded = earlier != verdicts_.end();
    entry.is_retry = !entry.is_recorded;
    entry.index = entry.is_recorded ? earlier->second : ++index_;
  }

  absl::Status CheckEnd() const override { return absl::OkStatus(); }
  Tally settled() const override { return settled_; }
  size_t repeats() const override { return 0; }

 private:
  using Verdict = std::tuple<RequestId, size_t, uint32_t, Outcome>;

  size_t index_;
  absl::flat_hash_set<RequestId> seen_;
  absl::flat_hash_map<Verdict, size_t> verdicts_;  // To their indices.
  Tally settled_;
};

// Otherwise a request that was edited after it was issued would get a second certificate.
absl::Status CheckOnlyRefusalsChanged(const History& history, Inputs& inputs) {
  absl::flat_hash_set<RequestId> requests;
  absl::flat_hash_map<size_t, std::pair<std::string_view, bool>>
      given;  // Name, and whether a pipe.
  absl::flat_hash_map<size_t, size_t> rows_by_file;
  while (true) {
    RNSIGN_ASSIGN(std::vector<Part> parts, inputs.Next());
    if (parts.empty()) break;
    for (const Part& part : parts)
      given.try_emplace(IdOfSource(part.source), part.source, part.is_pipe);
    for (const Entry& entry : Decode(std::move(parts), Rules::kCurrent)) {
      requests.insert(IdOfRequest(entry.sha256));
      if (entry.assignment && !entry.assignment->file.empty())
        rows_by_file.emplace(IdOfFile(entry.assignment->file), entry.row);
    }
  }
  inputs.Rewind();

  size_t left_out = 0, first_left_out = 0;
  for (size_t i = 0; i < history.lines.size(); ++i) {
    const History::Line& line = history.lines[i];
    if (line.request != 0 && requests.contains(line.request)) continue;
    const auto source = given.find(line.source);
    if (source == given.end()) {
      if (line.outcome == Outcome::kRefused && left_out++ == 0) first_left_out = i + 1;
    } else if (line.outcome == Outcome::kIssued && !source->second.second) {
      return absl::FailedPreconditionError(absl::StrCat(
          "certificate ", i + 1, " was issued for a request that ", Quote(source->second.first),
          " no longer holds. Restore that request, or put the corrected ones in a new file"));
    }
    if (const auto row = rows_by_file.find(history.files[i]); row != rows_by_file.end()) {
      return absl::FailedPreconditionError(
          absl::StrCat("row ", row->second, " would share a file with certificate ", i + 1,
                       " of the manifest, which is never replaced. Restore the row that it was "
                       "issued for, and issue this one into another folder"));
    }
  }
  if (left_out > 0) {
    Log(Severity::kWarning, "the files of ", left_out,
        " of the manifest's refusals are not among these inputs, starting with entry ",
        first_left_out, "; check that each has been replaced");
  }
  return absl::OkStatus();
}

}  // namespace

std::unique_ptr<Backlog> Backlog::AfterTheManifest(const History& history) {
  return std::make_unique<Remainder>(history);
}

absl::StatusOr<std::unique_ptr<Backlog>> Backlog::WithoutCertificates(const History& history,
                                                                      Inputs& inputs) {
  RNSIGN_TRY(CheckOnlyRefusalsChanged(history, inputs));
  return std::make_unique<Retry>(history);
}

}  // namespace rnsign::issue
