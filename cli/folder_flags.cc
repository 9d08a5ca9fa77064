#include "cli/folder_flags.h"

#include "core/text.h"

namespace rnsign::cli {

void FolderFlags::Add(CLI::App& command) {
  AddOption(command, "--keys", "DIR", folder, "A key folder, as rnsignd reads it");
  AddOption(command, "--config", "FILE", config_file,
            "rnsignd's configuration, for its folder, passphrase and key settings");
}

absl::StatusOr<KeySettings> FolderFlags::ReadAny(const CLI::App& command,
                                                 const KeyFileSettings& key_files) const {
  KeySettings settings;
  if (!config_file.empty()) {
    RNSIGN_ASSIGN(Settings file, Settings::Load(config_file));
    settings.ReadFrom(file);
    RNSIGN_TRY(file.FinishPart());
  }
  if (!folder.empty()) settings.folder = folder;

  KeyFileSettings& files = settings.files;
  const size_t timeout = command.count("--passphrase-timeout-seconds") > 0
                             ? key_files.passphrase_command.timeout_seconds
                             : files.passphrase_command.timeout_seconds;
  if (command.count("--passphrase-file") + command.count("--passphrase-command") > 0) {
    files.passphrase_file = key_files.passphrase_file;
    files.passphrase_command = key_files.passphrase_command;
  }
  files.passphrase_command.timeout_seconds = timeout;
  files.allow_weak_keys |= key_files.allow_weak_keys;
  return settings;
}

absl::StatusOr<KeySettings> FolderFlags::Read(const CLI::App& command,
                                              const KeyFileSettings& key_files) const {
  RNSIGN_ASSIGN(KeySettings settings, ReadAny(command, key_files));
  if (settings.folder.empty())
    return Invalid(Quote(config_file), " has no key_folder; pass --keys");
  return settings;
}

void StoredKeyFlags::Add(CLI::App& command) {
  command_ = &command;
  AddOption(command, "NAME", "", name_, "The key's name")->required();
  folder_.Add(command);
  AddKeyFileFlags(command, key_files_);
  command.parse_complete_callback([this] {
    if (!folder_.is_given()) throw CLI::RequiredError("--keys or --config");
  });
}

absl::StatusOr<StoredKeyFlags::Found> StoredKeyFlags::Find() const {
  RNSIGN_ASSIGN(KeySettings settings, folder_.Read(*command_, key_files_));
  RNSIGN_ASSIGN(KeyFileOptions options, settings.files.Load());
  Found found{.key = {settings.folder, name_, std::move(options), settings.policies[name_]}};
  if (folder_.config_file.empty()) return found;
  found.key.checks_whole_folder = true;
  found.reload_seconds = settings.reload_seconds;
  return found;
}

std::string HowServersReload(std::optional<size_t> reload_seconds) {
  if (reload_seconds > 0U)
    return absl::StrCat("A server looks for such changes every ", *reload_seconds, " s.\n");
  return "A server sees that when it reloads: send it SIGHUP, unless it has --reload-seconds.\n";
}

}  // namespace rnsign::cli
