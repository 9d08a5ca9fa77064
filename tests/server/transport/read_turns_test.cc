#include "server/transport/read_turns.h"

#include <boost/asio/post.hpp>

#include "tests/support/fakes.h"

namespace rnsign::testing {
namespace {

TEST_CASE("Turns to read go round the origins, and closed connections need no leave", "[server]") {
  const auto connections =
      std::make_shared<server::Connections>("test", server::ResourceLimits{100, 0, 0},
                                            [](const server::Peer& peer) { return peer.host; });
  std::vector<std::shared_ptr<server::Connection>> opened;
  for (const char* origin : {"a", "a", "a", "a", "b", "b", "x"}) {
    connections->Identify(*opened.emplace_back(connections->Add(/*descriptor=*/-1)),
                          {.address = "here", .host = origin});
  }
  std::string order;
  std::atomic<size_t> refusals = 0;
  {
    server::ReadTurns turns(*connections, [&] {
      refusals += size_t{order.empty()};
      return !order.empty();
    });
    boost::asio::post(turns.loop().context(), [&] {
      for (const auto& each : opened)
        turns.Await(each->origin_number(), *each, [&] { order += each->peer().host; });
    });
    CHECK(Eventually([&] { return refusals > 2; }));
    opened.back()->Close();
  }
  CHECK((order == "xababaa" || order == "xbabaaa"));
  for (const auto& connection : opened) connections->Remove(*connection);
}

}  // namespace
}  // namespace rnsign::testing
