#include "program/passphrase_command.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "core/keys/passphrase.h"
#include "core/text.h"
#include "program/subprocess.h"

namespace rnsign {
namespace {

auto LinesOf(const SecretBytes& text) {
  return absl::StrSplit(AsText(text), absl::ByAnyChar("\r\n"), absl::SkipWhitespace());
}

// The last line of its errors, unless that repeats its output. A shell's trace shows variables, and
// is passed over.
std::string Complaint(const Finished& run) {
  std::string_view last;
  for (const std::string_view line : LinesOf(run.errors)) {
    if (!line.starts_with('+')) last = absl::StripAsciiWhitespace(line);
  }
  for (const std::string_view line : LinesOf(run.output)) {
    if (absl::StrContains(last, absl::StripAsciiWhitespace(line))) return "";
  }
  return last.empty() ? "" : ", after it said " + Quote(last);
}

// Random bytes may have a line end near their start, and would make a passphrase of a byte or two.
bool IsText(const SecretBytes& output) {
  const SecretBytes text = DecodeText(output);
  const std::vector<std::string_view> parts =
      absl::StrSplit(AsText(text), absl::ByAnyChar("\r\n\t"));
  return std::ranges::all_of(parts, IsPrintable);
}

}  // namespace

absl::StatusOr<SecretBytes> PassphraseCommand::Run() const {
  const std::string label = "the passphrase command " + Quote(words.at(0));
  const absl::StatusOr<Finished> run =
      RunProgram(words, folder, std::chrono::seconds(timeout_seconds), kMaxOutputBytes);
  // Whatever the cause, another try may succeed, though no file has changed.
  const auto failure = [&](const auto&... what) {
    return absl::UnavailableError(absl::StrCat(label, what...));
  };
  if (!run.ok()) return failure(": ", run.status().message());
  if (!run->failure.empty()) return failure(" ", run->failure, Complaint(*run));
  if (!IsText(run->output))
    return failure(" printed bytes that are not UTF-8 text; have it print them as base64");
  SecretBytes passphrase = PassphraseFile::Parse(run->output).passphrase;
  if (passphrase.empty())
    return failure(" printed no passphrase on its first line", Complaint(*run));
  return passphrase;
}

}  // namespace rnsign
