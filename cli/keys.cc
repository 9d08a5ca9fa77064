// The commands that make and show keys.
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "core/keys/public_jwk.h"
#include "signer/key_folder.h"
#include "signer/key_ring.h"

namespace rnsign::cli {
namespace {

absl::StatusOr<std::vector<KeyInfo>> FindKeys(const KeySource& source, const std::string& folder) {
  if (!source.server.empty()) {
    RNSIGN_ASSIGN(const auto client, Client::Connect(source.server, source.client));
    return client->ListKeys();
  }
  std::vector<NamedKey> keys;
  if (folder.empty()) {
    RNSIGN_ASSIGN(PrivateKey key, LoadPrivateKey(source.options.key, source.key_file));
    keys.push_back({std::filesystem::path(source.options.key).stem(), 1, std::move(key)});
  } else {
    RNSIGN_ASSIGN(keys, LoadKeyFolder(folder, source.key_file));
  }
  RNSIGN_ASSIGN(const KeyRing ring, KeyRing::Create(std::move(keys), {}));
  return ring.List();
}

absl::StatusOr<PublicKeyInfo> AskServer(const KeySource& source) {
  RNSIGN_ASSIGN(const auto client, Client::Connect(source.server, source.client));
  return client->GetPublicKey(source.options.key, source.options.key_version);
}

}  // namespace

absl::StatusOr<PublicKey> FetchPublicKey(const KeySource& source) {
  if (source.server.empty()) return LoadPublicKey(source.options.key, source.key_file);
  RNSIGN_ASSIGN(const PublicKeyInfo key, AskServer(source));
  return ParsePublicKey(AsBytes(key.pem),
                        {.allow_weak_keys = true});  // The server's operator chose.
}

absl::Status GenerateKey(const std::string& path, size_t bits, const KeyFileOptions& options) {
  // Only to fail before the wait: creating the file is what guards against a race.
  if (std::error_code ignored; exists(std::filesystem::symlink_status(path, ignored))) {
    return absl::AlreadyExistsError(
        absl::StrCat(Quote(path), " already exists, and will not be overwritten"));
  }
  RNSIGN_ASSIGN(const SecretBytes pem, GenerateKeyFile(bits, options));
  return CreateSecretFile(path, pem);
}

absl::Status PrintPublicKey(const KeySource& source) {
  RNSIGN_ASSIGN(const PublicKey key, FetchPublicKey(source));
  return Print(key.Pem());
}

absl::Status PrintJwks(const KeySource& source, std::optional<Algorithm> algorithm) {
  if (!source.server.empty()) {
    RNSIGN_ASSIGN(const PublicKeyInfo key, AskServer(source));
    return Print(key.jwks + "\n");
  }
  RNSIGN_ASSIGN(const PublicKey key, FetchPublicKey(source));
  if (algorithm) RNSIGN_TRY(key.Allows(*algorithm));
  return Print(JwkSet({{PublicJwk(key, algorithm ? std::vector{*algorithm} : key.algorithms())}}) +
               "\n");
}

absl::Status PrintKeys(const KeySource& source, const std::string& folder, bool json) {
  RNSIGN_ASSIGN(const std::vector<KeyInfo> keys, FindKeys(source, folder));
  constexpr absl::string_view kRow = "%-24s %-5s %-7s %-10s %s\n";
  std::string table = absl::StrFormat(kRow, "NAME", "BITS", "ACTIVE", "VERSIONS", "ALGORITHMS");
  auto list = nlohmann::ordered_json::array();
  for (const KeyInfo& key : keys) {
    std::vector<std::string_view> algorithms;
    algorithms.reserve(key.algorithms.size());
    for (const Algorithm algorithm : key.algorithms) algorithms.push_back(Describe(algorithm).name);
    table += absl::StrFormat(
        kRow, IsPrintable(key.name) ? key.name : Quote(key.name), absl::StrCat(key.bits),
        absl::StrCat(key.active_version), absl::StrJoin(key.versions, ","),
        key.purpose == Purpose::kBlind ? "blind" : absl::StrJoin(algorithms, ","));
    list.push_back({{"name", key.name},
                    {"bits", key.bits},
                    {"active_version", key.active_version},
                    {"versions", key.versions},
                    {"algorithms", algorithms},
                    {"purpose", NameOf(key.purpose)}});
  }
  return Print(json ? list.dump(2) + "\n" : table);
}

}  // namespace rnsign::cli
