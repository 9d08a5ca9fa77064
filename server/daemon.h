// The life of rnsignd: load, serve, reload on SIGHUP, and stop on SIGTERM or SIGINT.
#pragma once

#include <functional>

#include "server/config.h"

namespace rnsign::server {

// Loads all that `Serve` would, and opens no port.
absl::Status Check(const Config& config);

// Call it before any thread starts. `reread` gives the configuration for a reload. Without a
// `platform`, it uses this machine's engines. If something hangs when it should stop, it ends the
// process with `std::quick_exit`.
absl::Status Serve(const Config& config, const std::function<absl::StatusOr<Config>()>& reread,
                   std::optional<Platform> platform = std::nullopt);

}  // namespace rnsign::server
