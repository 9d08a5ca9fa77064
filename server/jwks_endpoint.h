// Serves GET /keys/NAME/jwks.json to anyone, for the keys that are published.
#pragma once

#include "server/http_endpoint.h"
#include "signer/key_ring.h"

namespace rnsign::server {

// `keys` runs on the endpoint's thread, once for each request, until the endpoint is destroyed.
absl::StatusOr<std::unique_ptr<HttpEndpoint>> ServeJwks(
    const std::string& address, std::function<std::shared_ptr<const KeyRing>()> keys);

}  // namespace rnsign::server
