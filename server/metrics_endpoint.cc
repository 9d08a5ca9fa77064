#include "server/metrics_endpoint.h"

#include <prometheus/text_serializer.h>

namespace rnsign::server {

absl::StatusOr<std::unique_ptr<HttpEndpoint>> ServeMetrics(
    const std::string& address, std::function<std::vector<prometheus::MetricFamily>()> collect) {
  return HttpEndpoint::Start(
      address, [collect = std::move(collect)](std::string_view path) -> std::optional<Page> {
        if (path != "/metrics" && !path.starts_with("/metrics/")) return std::nullopt;
        return Page{"text/plain; charset=utf-8", prometheus::TextSerializer().Serialize(collect())};
      });
}

}  // namespace rnsign::server
