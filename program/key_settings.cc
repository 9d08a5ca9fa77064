#include "program/key_settings.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <limits>

#include "core/text.h"

namespace rnsign {
namespace {

KeyPolicy ReadPolicy(Settings& table) {
  KeyPolicy policy;
  table.ReadEach("algorithms", [&](std::string_view name) {
    const auto algorithm = AlgorithmFromName(name);
    if (!algorithm)
      return Invalid(Quote(name), " is not RS256, RS384, RS512, PS256, PS384 or PS512");
    if (std::ranges::count(policy.algorithms, *algorithm) == 0)
      policy.algorithms.push_back(*algorithm);
    return absl::OkStatus();
  });
  size_t version = 0;
  table.Read("active_version", version, 1, std::numeric_limits<uint32_t>::max());
  policy.active_version = static_cast<uint32_t>(version);
  std::string purpose;
  table.ReadChoice("purpose", {"sign", "blind"}, purpose);
  if (purpose == NameOf(Purpose::kBlind)) policy.purpose = Purpose::kBlind;
  if (table.Has("keep_kid")) table.Read("keep_kid", policy.keep_kid.emplace());
  table.Read("publish", policy.publish);
  table.Read("jwks_max_age_seconds", policy.jwks_max_age_seconds, 0, 7 * kMaxSeconds);

  if (table.Has("algorithms") && policy.algorithms.empty())
    table.Refuse("algorithms", "name at least one, or leave the setting out to allow all");
  if (table.Has("algorithms") && policy.purpose == Purpose::kBlind)
    table.Refuse("algorithms", "a blind key has none");
  return policy;
}

void ReadPassphraseCommand(Settings& file, PassphraseCommand& command) {
  constexpr std::string_view kKey = "passphrase_command";
  file.Read("passphrase_timeout_seconds", command.timeout_seconds, 1,
            PassphraseCommand::kMaxSeconds);
  if (!file.Has(kKey)) return;
  command.folder = file.folder();
  file.ReadEach(kKey, [&](std::string_view word) {
    command.words.emplace_back(word);
    return absl::StrContains(word, '\0') ? Invalid("it has a zero byte") : absl::OkStatus();
  });
  std::error_code ignored;
  const bool is_unsplit = command.words.size() == 1 && absl::StrContains(command.words[0], ' ') &&
                          !exists(command.folder / command.words[0], ignored);
  if (command.words.empty() || command.words[0].empty() || is_unsplit)
    file.Refuse(kKey, R"(no shell runs it, so write a list: ["program", "argument", "argument"])");
  if (file.Has("passphrase_file")) file.Refuse(kKey, "set this or passphrase_file, not both");
}

}  // namespace

absl::StatusOr<KeyFileOptions> KeyFileSettings::Load() const {
  KeyFileOptions options{.allow_weak_keys = allow_weak_keys};
  if (!passphrase_command.words.empty()) {
    RNSIGN_ASSIGN(options.passphrase, passphrase_command.Run());
  } else if (!passphrase_file.empty()) {
    RNSIGN_ASSIGN(PassphraseFile file, PassphraseFile::Load(passphrase_file));
    options.passphrase = std::move(file.passphrase);
    options.openssl_reading = std::move(file.openssl);
  }
  return options;
}

void KeySettings::ReadFrom(Settings& file) {
  file.ReadPath("key_folder", folder);
  file.ReadPath("passphrase_file", files.passphrase_file);
  ReadPassphraseCommand(file, files.passphrase_command);
  file.Read("allow_weak_keys", files.allow_weak_keys);
  file.Read("reload_seconds", reload_seconds, 0, kMaxSeconds);
  for (auto& [name, table] : file.Named("keys")) policies[name] = ReadPolicy(table);
}

}  // namespace rnsign
