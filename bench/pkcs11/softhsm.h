// SoftHSM, the peer of rnsign's PKCS#11 module.
#pragma once

#include "bench/pkcs11/module.h"
#include "core/bytes.h"

namespace rnsign::bench {

// Where Debian or Fedora has installed it. Empty if neither has.
std::string InstalledSoftHsm();

// Initializes the module with a new token in the current folder, which holds the key of a PEM file.
// Gives a line that says which SoftHSM it is, and which libcrypto it runs on.
// Needs: no other thread reads the environment.
absl::StatusOr<std::string> SetUpSoftHsm(Module& module, ByteView key_file);

}  // namespace rnsign::bench
