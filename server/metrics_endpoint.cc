#include "server/metrics_endpoint.h"

#include <prometheus/counter.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>
#include <prometheus/text_serializer.h>

namespace rnsign::server {
namespace {

using Families = std::vector<prometheus::MetricFamily>;

// Writes the page, and measures the scrapes themselves. A scrape shows in the pages after it.
class Scrapes {
 public:
  explicit Scrapes(std::function<Families()> collect) : collect_(std::move(collect)) {}

  std::string Serve() {
    const auto start = std::chrono::steady_clock::now();
    const prometheus::TextSerializer serializer;
    std::string text = serializer.Serialize(collect_()) + serializer.Serialize(registry_.Collect());
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    count_.Increment();
    bytes_.Increment(static_cast<double>(text.size()));
    microseconds_.Observe(took.count());
    return text;
  }

 private:
  prometheus::Counter& AddCounter(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry_).Add({});
  }

  const std::function<Families()> collect_;
  prometheus::Registry registry_;
  prometheus::Counter& count_ = AddCounter("exposer_scrapes_total", "Scrapes before this one");
  prometheus::Counter& bytes_ =
      AddCounter("exposer_transferred_bytes_total", "The size of the pages before this one");
  prometheus::Summary& microseconds_ =
      prometheus::BuildSummary()
          .Name("exposer_request_latencies")
          .Help("The time taken to make a page, in microseconds")
          .Register(registry_)
          .Add({}, prometheus::Summary::Quantiles{{0.5, 0.05}, {0.9, 0.01}, {0.99, 0.001}});
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpEndpoint>> ServeMetrics(const std::string& address,
                                                           std::function<Families()> collect) {
  const auto scrapes = std::make_shared<Scrapes>(std::move(collect));
  return HttpEndpoint::Start(
      address, [scrapes](const std::vector<std::string>& path) -> std::optional<Page> {
        if (path.empty() || path[0] != "metrics") return std::nullopt;
        return Page{"text/plain; charset=utf-8", scrapes->Serve()};
      });
}

}  // namespace rnsign::server
