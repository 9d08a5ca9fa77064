#include "cli/key_source.h"
#include "cli/pki_flags.h"
#include "core/keys/armor.h"
#include "core/text.h"
#include "pki/issue/new_ca.h"
#include "pki/issue/table/row_templates.h"

namespace rnsign::cli {
namespace {

struct InitFlags {
  issue::NewCaOptions options;
  std::filesystem::path subject_key, profile_file;
  std::string profile = "ca";
  issue::Lifetime lifetime;
  std::optional<size_t> path_length;
  x509::NameConstraints constraints;
};

// Gives a request or a public key of any type as it is, and of an RSA key file the public key.
absl::StatusOr<std::string> ReadSubjectKey(const std::filesystem::path& path,
                                           const KeySource& source) {
  RNSIGN_ASSIGN(const SecretBytes file, ReadSmallFile(path));
  if (const auto objects = Unarmor(file);
      objects.ok() && objects->size() == 1 && objects->front().der.ok()) {
    const std::string_view der = AsText(*objects->front().der);
    if (x509::Request::Read(der).ok() || x509::SubjectKey::Read(der).ok()) return std::string(der);
  }
  RNSIGN_ASSIGN(const KeyFileOptions opening, source.key_file.Load());
  const absl::StatusOr<PublicKey> key = ParsePublicKey(file, opening);
  RNSIGN_TRY(Annotate(key.status(), "--subject-key " + Quote(path.native())));
  return key->Der();
}

absl::StatusOr<issue::Profile> ProfileOf(const InitFlags& flags) {
  RNSIGN_ASSIGN(issue::Profile profile, issue::FindProfile(flags.profile, flags.profile_file));
  if (!profile.is_ca) return Invalid("the profile ", Quote(flags.profile), R"( lacks base = "ca")");
  const bool is_root = flags.subject_key.empty();
  if (is_root && !profile.fixed_subject.empty())
    return Invalid(
        "a root's subject is all in --subject, so its profile cannot have fixed_subject");
  if (is_root && flags.profile_file.empty()) {
    profile.lifetime = {.days = 7300};
    profile.path_length.reset();
  }
  profile.lifetime = flags.lifetime.Over(profile.lifetime);
  if (flags.path_length) profile.path_length = flags.path_length;
  if (!flags.constraints.permitted.empty())
    profile.constraints.permitted = flags.constraints.permitted;
  std::ranges::copy(flags.constraints.excluded, std::back_inserter(profile.constraints.excluded));
  return profile;
}

absl::Status Init(const KeySource& source, InitFlags flags) {
  issue::NewCaOptions& options = flags.options;
  RNSIGN_ASSIGN(options.terms.profile, ProfileOf(flags));
  options.terms.is_recorded = !options.database.empty();
  if (!flags.subject_key.empty()) {
    RNSIGN_ASSIGN(options.public_key, ReadSubjectKey(flags.subject_key, source));
  }
  return source.WithSigner([&](Client& client, const SignOptions& signing) -> absl::Status {
    RNSIGN_ASSIGN(const auto signer, issue::CaSigner::Open(client, signing));
    RNSIGN_ASSIGN(const issue::NewCa ca, MakeCa(signer, options));
    LogWarnings(ca.warnings);
    Conclude(absl::StrCat(flags.subject_key.empty() ? "The root " : "The intermediate ",
                          Quote(ca.subject), " is valid until ", ca.not_after, ": ",
                          Quote(options.output.native()), "."));
    return absl::OkStatus();
  });
}

void AddSubtrees(CLI::App& command, const char* flag, std::vector<x509::Subtree>& subtrees,
                 const char* help) {
  const auto add = [&subtrees](const std::string& text) {
    return issue::AddSubtree(text, subtrees);
  };
  AddParsed(command, flag, "NAME", add, help)->trigger_on_parse();
}

constexpr const char* kExamples =
    "  rnsign ca init --key root.key --subject 'O=Example,CN=Example Root' --out root.crt\n"
    "  rnsign ca init --key root.key --ca-cert root.crt --subject-key ca.key \\\n"
    "    --subject 'O=Example,CN=Example Devices' --permit DNS:example.com --out ca.crt";

Action DefineInit(CLI::App& command) {
  SetHelp(command, "Make the certificate of a root, or with --ca-cert of an intermediate",
          kExamples);
  const auto source = std::make_shared<KeySource>();
  const auto flags = std::make_shared<InitFlags>();
  issue::NewCaOptions& options = flags->options;
  source->AddSignerFlags(command);
  const auto read_subject = [&options](const std::string& text) -> absl::Status {
    RNSIGN_ASSIGN(options.subject, issue::ParseName(text));
    return absl::OkStatus();
  };
  AddParsed(command, "--subject", "NAME", read_subject,
            "The new CA's name, as in 'O=Example,CN=Example Root'")
      ->required();
  AddPath(command, "--out", options.output, "Gets the certificate and its chain; never overwritten")
      ->required();
  auto* parent = AddPath(command, "--ca-cert", options.terms.ca_certificate,
                         "For an intermediate: the certificate of --key, which signs it");
  parent->needs(AddPath(command, "--subject-key", flags->subject_key,
                        "For an intermediate: its own key file, public key or request")
                    ->needs(parent));
  AddDatabase(command, options.database);
  AddLifetimeFlags(command, flags->lifetime,
                   "Default: 7300 for a root, and 1825 for an intermediate");
  AddNumber(command, "--path-length", flags->path_length, 0, issue::kMaxPathLength,
            "How many CAs may be below it (default: any for a root, and 0 for an intermediate)");
  AddSubtrees(command, "--permit", flags->constraints.permitted,
              "Of this kind it may issue only such names, as in DNS:example.com");
  AddSubtrees(command, "--exclude", flags->constraints.excluded, "It may not issue such names");
  auto* profile = AddOption(command, "--profile", "NAME", flags->profile,
                            R"(One of the file's, with base = "ca")");
  profile->needs(
      AddPath(command, "--profile-file", flags->profile_file, "Profiles, in TOML")->needs(profile));
  return [=] { return Init(*source, *flags); };
}

}  // namespace

Action DefineCa(CLI::App& command) {
  SetHelp(command, "Make a certificate authority", kExamples);
  command.require_subcommand(1);
  return DefineInit(*command.add_subcommand("init"));
}

}  // namespace rnsign::cli
