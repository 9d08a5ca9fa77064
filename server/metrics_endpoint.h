// Serves GET /metrics in Prometheus's text format.
#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "server/http_endpoint.h"

namespace rnsign::server {

// `collect` runs on the endpoint's thread, once for each scrape, until the endpoint is destroyed.
absl::StatusOr<std::unique_ptr<HttpEndpoint>> ServeMetrics(
    const std::string& address, std::function<std::vector<prometheus::MetricFamily>()> collect);

}  // namespace rnsign::server
