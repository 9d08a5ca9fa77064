#include "server/config.h"

#include "core/text.h"
#include "program/settings.h"
#include "server/transport/listen_address.h"

namespace rnsign::server {
namespace {

void ReadServer(Settings& file, ServerOptions& server) {
  for (const auto& [key, target] :
       {std::pair("listen", &server.listen), std::pair("health_listen", &server.health_listen),
        std::pair("metrics_listen", &server.metrics_listen),
        std::pair("jwks_listen", &server.jwks_listen)}) {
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
  file.ReadChoice("on_gpu_loss", GpuLossChoices(), server.on_gpu_loss);
}

void ReadSigner(Settings& file, SignerOptions& signer) {
  file.ReadChoice("engine", EngineChoices(), signer.engine);
  file.ReadChoice("latency_engine", EngineChoices(), signer.latency_engine);
  file.ReadChoice("small_batch_engine", EngineChoices(), signer.small_batch_engine);
  file.ReadWith("gpus", [&](std::string_view text) { return ParseGpus(text, signer.gpus); });
  file.ReadEach("tensor_shapes",
                [&](std::string_view text) { return AddTensorShapes(text, signer.tensor_shapes); });
  file.Read("threads", signer.threads, 1, kMaxThreads);
  file.Read("max_queue", signer.max_queue, 1, kMaxQueue);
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
  for (const auto& [key, patterns] :
       {std::pair("keys", &grant.keys), std::pair("public_keys", &grant.public_keys)}) {
    table.ReadEach(key, [patterns](std::string_view pattern) {
      patterns->emplace_back(pattern);
      return pattern.find('*') >= pattern.size() - 1 ? absl::OkStatus()
                                                     : Invalid("a * may stand only at the end");
    });
  }
  table.Read("quota", grant.quota, 1, 1'000'000'000);
  if (grant.identities.empty())
    table.Refuse("uri", "a caller needs a uri, a dns name or a common_name");
  if (!table.Has("keys") && !table.Has("public_keys"))
    table.Refuse("keys", "a caller needs a list of keys, or of public_keys");
  return grant;
}

}  // namespace

absl::StatusOr<Config> LoadConfig(const std::filesystem::path& path) {
  RNSIGN_ASSIGN(Settings file, Settings::Load(path));
  Config config{.file = path};
  config.keys.ReadFrom(file);
  file.ReadChoice("log_format", {"text", "json"}, config.log_format);
  ReadServer(file, config.server);
  ReadSigner(file, config.signer);
  std::map<Identity, std::string> owners;
  for (auto& [name, table] : file.Named("callers"))
    config.grants.push_back(ReadGrant(name, table, owners));
  RNSIGN_TRY(file.Finish());
  return config;
}

}  // namespace rnsign::server
