// Intel's multi-buffer library, crypto_mb, as a peer. It is loaded at run time, and only here.
#pragma once

#include <memory>
#include <string>

#include "bench/workload.h"
#include "core/keys/private_key.h"

namespace rnsign::bench {

class IntelLibrary {
 public:
  static constexpr size_t kLanes = 8;
  static constexpr const char* kUsualName = "libcrypto_mb.so";

  // Fails if the library is absent, or cannot sign on this CPU.
  static absl::StatusOr<IntelLibrary> Load(const std::string& path);

  // Needs: a key that fills a common size, with e = 65537.
  // The function pads, signs and checks each signature with the public key, as an engine does.
  SignBatch SignerFor(const PrivateKey& key) const;

 private:
  using Inputs = const uint8_t* const*;
  using Outputs = uint8_t* const*;
  using Numbers = const uint64_t* const*;

  IntelLibrary() = default;

  // Each takes eight of everything, and returns 0 if it succeeded in all lanes.
  uint32_t (*private_crt_)(Inputs, Outputs, Numbers p, Numbers q, Numbers dp, Numbers dq,
                           Numbers q_inverse, int bits, const void* method, void* buffer) = nullptr;
  uint32_t (*public_)(Inputs, Outputs, Numbers n, int bits, const void* method,
                      void* buffer) = nullptr;
};

}  // namespace rnsign::bench
