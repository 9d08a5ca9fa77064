// Times threads that each ask for one signature after another.
#pragma once

#include <vector>

#include "bench/pkcs11/daemon.h"
#include "bench/pkcs11/module.h"
#include "core/keys/public_key.h"

namespace rnsign::bench {

// One way to sign, from as many threads as it has signers.
struct Route {
  std::string name;
  std::vector<SignMessage> signers;
  const Daemon* agent = nullptr;  // Null if it plays no part.
  const Daemon* server = nullptr;
};

struct Timing {
  double per_second;
  double p50_ms;
  double per_core_second;  // Of the three processes together.
  // Processor time for each signature.
  double caller_us, agent_us, server_us;
};

// Every thread signs at least once. No two messages of a round are the same, and OpenSSL verifies
// every signature once the clocks have been read.
absl::StatusOr<Timing> TimeRound(const Route& route, const PublicKey& key, Seconds duration);

}  // namespace rnsign::bench
