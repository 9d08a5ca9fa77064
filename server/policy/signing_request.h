// A request for signatures, whichever method and service it came by.
#pragma once

#include <vector>

#include "signer/encoder.h"

namespace rnsign::server {

struct SigningRequest {
  const char* method = "";
  SignOptions options;
  ItemKind kind = ItemKind::kMessage;
  std::vector<ByteView> items;  // They point into the request.
  bool is_single = false;       // The error of its one item is then the call's.
  // Why the request cannot be signed. It must tell nothing of keys that the caller may not use.
  absl::Status error;
};

}  // namespace rnsign::server
