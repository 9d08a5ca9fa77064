#include "cli/duration.h"
#include "cli/folder_flags.h"
#include "core/log.h"

namespace rnsign::cli {
namespace {

struct RotateFlags {
  StoredKeyFlags key;
  RotationTerms terms{.delay = std::chrono::hours(24)};
};

// A proxy may keep the JWK Set for the whole of its max-age, and a verifier behind it as long
// again.
void WarnOfCaches(const StoredKeyFlags::Found& found, std::chrono::seconds delay) {
  // PyJWT and jose fetch the set for an unknown `kid`, but no more often than this.
  constexpr std::chrono::seconds kLeastBetweenFetches(30);
  const std::chrono::seconds max_age(found.key.policy.jwks_max_age_seconds);
  const std::chrono::seconds needed = std::max(2 * max_age, kLeastBetweenFetches) +
                                      std::chrono::seconds(found.reload_seconds.value_or(0));
  if (delay >= needed) return;
  Log(Severity::kWarning, "the new version becomes active in ", DurationText(delay),
      ", and verifiers that cache the JWK Set may reject its tokens at first; an --activate-in of ",
      DurationText(needed), " or more leaves them time");
}

absl::Status RotateKey(const RotateFlags& flags) {
  RNSIGN_ASSIGN(const StoredKeyFlags::Found found, flags.key.Find());
  RNSIGN_ASSIGN(const NewVersion added, Rotate(found.key, flags.terms));
  WarnOfCaches(found, flags.terms.delay);
  return Print(absl::StrCat("Added version ", added.version, " of key ", Quote(found.key.name),
                            " as ", Quote(added.key_file.native()), ", active from ",
                            TimeText(added.active_from), ".\n",
                            HowServersReload(found.reload_seconds)));
}

}  // namespace

Action DefineRotate(CLI::App& command) {
  SetHelp(command, "Add a version of a key, which is published at once and becomes active later",
          "  rnsign rotate --keys keys tokens\n"
          "  rnsign rotate --config rnsignd.toml tokens --activate-in 2h --bits 3072");
  const auto flags = std::make_shared<RotateFlags>();
  flags->key.Add(command);
  const auto set_delay = [&delay = flags->terms.delay](const std::string& text) {
    const absl::StatusOr<std::chrono::seconds> parsed = ParseDuration(text);
    if (!parsed.ok())
      throw CLI::ValidationError("--activate-in", std::string(parsed.status().message()));
    delay = *parsed;
  };
  command
      .add_option_function<std::string>("--activate-in", set_delay,
                                        "When it starts to sign: 0s, 90m, 24h (default), 7d")
      ->type_name("DURATION");
  AddOption(command, "--bits", "N", flags->terms.bits,
            "The length of the modulus (default: as in the newest version)");
  AddNumber(command, "--primes", flags->terms.primes, 2, kMaxPrimes,
            "As for keygen (default: as in the newest version, or 2 with other --bits)");
  return [=] { return RotateKey(*flags); };
}

}  // namespace rnsign::cli
