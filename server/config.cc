#include "server/config.h"

#include <absl/strings/str_join.h>

#include "core/text.h"
#include "program/settings.h"
#include "server/transport/listen_address.h"

namespace rnsign::server {
namespace {

void ReadChoice(Settings& table, std::string_view key, const std::vector<std::string>& choices,
                std::string& target) {
  table.ReadWith(key, [&](std::string_view text) {
    target = text;
    return std::ranges::count(choices, text) > 0
               ? absl::OkStatus()
               : Invalid("write one of ", absl::StrJoin(choices, ", "));
  });
}

void ReadServer(Settings& file, ServerOptions& server) {
  for (const auto& [key, target] :
       {std::pair("listen", &server.listen), std::pair("health_listen", &server.health_listen),
        std::pair("metrics_listen", &server.metrics_listen)}) {
    file.ReadWith(key,
                  [target](std::string_view text) { return CheckListenAddress(*target = text); });
  }
  file.ReadPath("tls_cert", server.tls.certificate);
  file.ReadPath("tls_key", server.tls.key);
  file.ReadPath("tls_client_ca", server.tls.authority);
  file.Read("insecure", server.insecure);
  file.ReadPath("audit_log", server.audit_log);
  file.Read("grace_seconds", server.grace_seconds, 0, kMaxSeconds);
  file.Read("max_age_seconds", server.max_age_seconds, 0, kMaxSeconds);
  ReadChoice(file, "on_gpu_loss", GpuLossChoices(), server.on_gpu_loss);
}

void ReadSigner(Settings& file, SignerOptions& signer) {
  ReadChoice(file, "engine", EngineChoices(), signer.engine);
  ReadChoice(file, "latency_engine", EngineChoices(), signer.latency_engine);
  ReadChoice(file, "small_batch_engine", EngineChoices(), signer.small_batch_engine);
  file.ReadWith("gpus", [&](std::string_view text) { return ParseGpus(text, signer.gpus); });
  file.ReadEach("tensor_shapes",
                [&](std::string_view text) { return AddTensorShapes(text, signer.tensor_shapes); });
  file.Read("threads", signer.threads, 1, kMaxThreads);
  file.Read("max_queue", signer.max_queue, 1, kMaxQueue);
}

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
  ReadChoice(table, "purpose", {"sign", "blind"}, purpose);
  if (purpose == NameOf(Purpose::kBlind)) policy.purpose = Purpose::kBlind;
  if (table.Has("keep_kid")) table.Read("keep_kid", policy.keep_kid.emplace());

  if (table.Has("algorithms") && policy.algorithms.empty())
    table.Refuse("algorithms", "name at least one, or leave the setting out to allow all");
  if (table.Has("algorithms") && policy.purpose == Purpose::kBlind)
    table.Refuse("algorithms", "a blind key has none");
  return policy;
}

// `owners` has the grant of each identity so far.
Grant ReadGrant(const std::string& name, Settings& table, std::map<Identity, std::string>& owners) {
  Grant grant{.name = name};
  for (const auto& [key, kind] :
       {std::pair("uri", Identity::Kind::kUri), std::pair("dns", Identity::Kind::kDns),
        std::pair("common_name", Identity::Kind::kCommonName)}) {
    table.ReadEach(key, [&, kind](std::string_view text) {
      if (text.empty()) return Invalid("it is empty");
      const std::string& owner =
          owners.try_emplace(grant.identities.emplace_back(Identity::Of(kind, text)), name)
              .first->second;
      return owner == name ? absl::OkStatus()
                           : Invalid(Quote(text), " is the caller ", Quote(owner), " already");
    });
  }
  table.ReadEach("keys", [&](std::string_view pattern) {
    grant.keys.emplace_back(pattern);
    return pattern.find('*') >= pattern.size() - 1 ? absl::OkStatus()
                                                   : Invalid("a * may stand only at the end");
  });
  table.Read("quota", grant.quota, 1, 1'000'000'000);
  if (grant.identities.empty())
    table.Refuse("uri", "a caller needs a uri, a dns name or a common_name");
  if (!table.Has("keys")) table.Refuse("keys", "a caller needs a list of keys");
  return grant;
}

}  // namespace

absl::StatusOr<Config> LoadConfig(const std::filesystem::path& path) {
  RNSIGN_ASSIGN(Settings file, Settings::Load(path));
  Config config{.file = path};
  file.ReadPath("key_folder", config.key_folder);
  file.ReadPath("passphrase_file", config.key_files.passphrase_file);
  file.Read("allow_weak_keys", config.key_files.allow_weak_keys);
  ReadChoice(file, "log_format", {"text", "json"}, config.log_format);
  file.Read("reload_seconds", config.reload_seconds, 0, kMaxSeconds);
  ReadServer(file, config.server);
  ReadSigner(file, config.signer);
  for (auto& [name, table] : file.Named("keys")) config.policies[name] = ReadPolicy(table);
  std::map<Identity, std::string> owners;
  for (auto& [name, table] : file.Named("callers"))
    config.grants.push_back(ReadGrant(name, table, owners));
  RNSIGN_TRY(file.Finish());
  return config;
}

}  // namespace rnsign::server
