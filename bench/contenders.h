// The signers that `rnsign-bench engines` times: our engines, and their peers.
#pragma once

#include <functional>
#include <string>

#include "bench/intel_peer.h"
#include "bench/workload.h"
#include "core/engine.h"
#include "signer/clock.h"

namespace rnsign::bench {

// Pads and signs RS256 on one engine, with `TestKey(size)`. Copies share the key's tables, and may
// sign side by side.
class EngineSigner {
 public:
  EngineSigner(std::shared_ptr<Engine> engine, KeySize size);

  absl::Status Sign(const Workload& workload, MutableByteView signatures);

 private:
  std::shared_ptr<Engine> engine_;
  std::shared_ptr<const KeyTables> tables_;
  std::vector<uint8_t> inputs_;
  std::vector<Verdict> verdicts_;
};

struct Contender {
  std::string name;
  // Makes batches of RS256 signatures from digests, for about that long. Gives the time of one
  // batch: the thread's CPU time, or on a GPU the wall's. Verifying them is not counted.
  std::function<absl::StatusOr<Seconds>(size_t batch, Seconds duration)> time_batch;
};

inline constexpr const char* kOpenSsl = "openssl";
inline constexpr const char* kOpenSslWithoutIfma = "openssl-no-ifma";
inline constexpr const char* kIntel = "intel-crypto-mb";

// All of these sign with `TestKey(size)`.
Contender EngineContender(const std::string& name, const std::shared_ptr<Engine>& engine,
                          KeySize size);
Contender OpenSslContender(KeySize size);
// CRT over mpz_powm_sec, with no check of the result.
Contender GmpContender(KeySize size);
// Needs: a common size.
Contender IntelContender(const IntelLibrary& library, KeySize size);

// OpenSSL reads OPENSSL_ia32cap only at start-up, so this one runs `rnsign-bench kOpenSslCommand`.
inline constexpr const char* kOpenSslCommand = "time-openssl";
Contender OpenSslWithoutIfmaContender(KeySize size);

}  // namespace rnsign::bench
