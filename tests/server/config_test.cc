#include "server/config.h"

#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

TEST_CASE("Each setting of the configuration file reaches its own option", "[server]") {
  const TempFolder folder;
  WriteFile(folder / "rnsignd.toml", R"(
      listen = "127.0.0.1:1"
      health_listen = "127.0.0.1:2"
      metrics_listen = "127.0.0.1:3"
      tls_cert = "server.crt"
      tls_key = "server.key"
      tls_client_ca = "ca.crt"
      insecure = true
      audit_log = "audit"
      grace_seconds = 4
      max_age_seconds = 5
      reload_seconds = 8
      on_gpu_loss = "exit"
      engine = "gpu-tensor"
      latency_engine = "cpu-portable"
      small_batch_engine = "gpu-jeljeli"
      threads = 6
      max_queue = 7
      gpus = "1,2")");
  const server::Config config = Must(server::LoadConfig(folder / "rnsignd.toml"));
  CHECK(config.server == server::ServerOptions{.listen = "127.0.0.1:1",
                                               .health_listen = "127.0.0.1:2",
                                               .metrics_listen = "127.0.0.1:3",
                                               .tls = {folder / "server.crt", folder / "server.key",
                                                       folder / "ca.crt"},
                                               .insecure = true,
                                               .audit_log = folder / "audit",
                                               .grace_seconds = 4,
                                               .max_age_seconds = 5,
                                               .on_gpu_loss = server::kExit});
  CHECK(config.keys.reload_seconds == 8);
  CHECK(config.signer == SignerOptions{.engine = "gpu-tensor",
                                       .latency_engine = "cpu-portable",
                                       .small_batch_engine = "gpu-jeljeli",
                                       .threads = 6,
                                       .max_queue = 7,
                                       .gpus = std::vector{1, 2}});
}

}  // namespace
}  // namespace rnsign::testing
