#include "core/openssl_paths.h"

#include <dlfcn.h>
#include <openssl/crypto.h>
#include <openssl/provider.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "core/status.h"

namespace rnsign {
namespace {

// Where distributions, and OpenSSL's own `make install`, keep its configuration.
bool IsSystemOpenSsl() {
  const std::string_view folder = OPENSSL_info(OPENSSL_INFO_CONFIG_DIR);
  return folder.starts_with("/etc/") || folder == "/usr/lib/ssl" || folder == "/usr/local/ssl";
}

std::filesystem::path FolderOfLibcrypto() {
  Dl_info library{};
  RNSIGN_CHECK(dladdr(OpenSSL_version(OPENSSL_VERSION), &library) != 0);
  return std::filesystem::absolute(library.dli_fname).parent_path();
}

}  // namespace

// The default paths of CAs need nothing: gRPC never asks OpenSSL for them, and finds the system's.
void ForgetOpenSslBuildPaths() {
  if (IsSystemOpenSsl()) return;
  const std::filesystem::path folder = FolderOfLibcrypto();
  if (secure_getenv("OPENSSL_MODULES") == nullptr)
    OSSL_PROVIDER_set_default_search_path(nullptr, (folder / "ossl-modules").c_str());
  if (secure_getenv("OPENSSL_CONF") == nullptr) {
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  } else {
    // Only a configuration can ask for an engine, and no function sets their folder.
    setenv("OPENSSL_ENGINES", (folder / "engines-3").c_str(), /*replace=*/0);
  }
}

}  // namespace rnsign
