// Which connection makes way, with no sockets and no real time.
#include "server/transport/connections.h"

#include "tests/support/helpers.h"
#include "tests/support/threads.h"

namespace rnsign::testing {
namespace {

using server::Connection;
using server::kCallBytes;
using server::kCalls;
using server::kReplyBytes;
using server::kSockets;

struct ConnectionsRig {
  struct StillClock final : Clock {
    Time Now() const override { return now; }

    Time now;
  };

  ~ConnectionsRig() {
    for (const auto& connection : opened) connections->Remove(*connection);
  }

  Connection& Open(const std::string& origin, size_t call_bytes = 0) {
    clock->now += std::chrono::milliseconds(1);
    connections->MakeRoom(SIZE_MAX);
    Connection& connection = *opened.emplace_back(connections->Add(/*descriptor=*/-1));
    connections->Identify(connection, {.address = "here", .host = origin});
    connection.Charge(kCallBytes, call_bytes);
    return connection;
  }

  const CapturedLog log;
  const std::shared_ptr<StillClock> clock = std::make_shared<StillClock>();
  std::string granted_origin = "stranger";  // What the host "newcomer" counts as.
  const std::shared_ptr<server::Connections> connections = std::make_shared<server::Connections>(
      "test", server::ResourceLimits{5, 1000, 1000},
      [this](const server::Peer& peer) {
        const std::string& origin = peer.host == "newcomer" ? granted_origin : peer.host;
        return origin == "stranger" ? "" : origin;
      },
      clock);
  std::vector<std::shared_ptr<Connection>> opened;
};

TEST_CASE_METHOD(ConnectionsRig, "The origin that holds most makes way, whoever asks", "[server]") {
  const Connection& small = Open("rude", 250);
  const Connection& large = Open("rude", 350);
  Connection& polite = Open("polite", 400);
  CHECK(connections->totals().dropped == 0);
  polite.Charge(kCallBytes, 1);
  CHECK((large.is_closed() && !small.is_closed() && !polite.is_closed()));
  CHECK(connections->totals().held[kCallBytes] == 651);
  CHECK(log.text().find("closing a connection of 'rude'") != std::string::npos);
}

TEST_CASE_METHOD(ConnectionsRig, "Strangers make way first, until they are granted", "[server]") {
  const Connection& newcomer = Open("newcomer", 100);
  const Connection& stranger = Open("stranger", 90);
  granted_origin = "newcomer";
  connections->ReviewOrigins();
  const Connection& busy = Open("busy", 850);
  CHECK((stranger.is_closed() && !newcomer.is_closed() && !busy.is_closed()));
}

TEST_CASE_METHOD(ConnectionsRig, "Known strangers make way before handshakes", "[server]") {
  Connection& handshake = *opened.emplace_back(connections->Add(/*descriptor=*/-1));
  handshake.Charge(kCallBytes, 600);
  for (size_t i = 0; i < 10; ++i) Open("stranger").Charge(kCalls, 1);
  for (size_t i = 0; i < 10; ++i) Open("stranger", 300);
  CHECK_FALSE(handshake.is_closed());
}

TEST_CASE_METHOD(ConnectionsRig, "Of one origin, a stalled reader goes before a busy one",
                 "[server]") {
  Connection& busy = Open("host");
  Connection& stalled = Open("host");
  busy.Charge(kReplyBytes, 800);
  stalled.Charge(kReplyBytes, 200);
  clock->now += std::chrono::seconds(1);
  busy.Refund(kReplyBytes, 1);
  busy.Charge(kReplyBytes, 2);
  CHECK((stalled.is_closed() && !busy.is_closed()));
  stalled.Refund(kReplyBytes, 200);
  CHECK(connections->totals().held[kReplyBytes] == 801);
}

TEST_CASE_METHOD(ConnectionsRig, "Unused connections make way first, and then idle ones",
                 "[server]") {
  const Connection& other = Open("other");
  Connection& calling = Open("host");
  Connection& idle = Open("host");
  for (Connection* each : {&calling, &idle}) each->Charge(kCalls, 1);
  idle.Refund(kCalls, 1);
  const Connection& older = Open("host");
  Connection& newer = Open("host");
  Open("host").Charge(kCalls, 1);
  CHECK((older.is_closed() && !newer.is_closed()));
  newer.Charge(kCalls, 1);
  Open("host");
  CHECK((idle.is_closed() && !calling.is_closed() && !other.is_closed()));
  connections->MakeRoom(/*allowed_sockets=*/3);
  CHECK(connections->totals().held[kSockets] == 2);
  CHECK_FALSE(other.is_closed());
}

TEST_CASE_METHOD(ConnectionsRig, "Connections come and go on many threads, and leave no charge",
                 "[server]") {
  const auto serve = [&] {
    for (size_t i = 0; i < 200; ++i) {
      connections->MakeRoom(SIZE_MAX);
      const auto connection = connections->Add(/*descriptor=*/-1);
      connections->Identify(*connection, {.address = "here", .host = std::to_string(i % 2)});
      connection->Charge(kCallBytes, 10 * i);
      connections->ReviewOrigins();
      connections->Remove(*connection);
      connection->Refund(kCallBytes, 10 * i);
    }
  };
  RunTogether({serve, serve, serve});
  const server::Connections::Totals totals = connections->totals();
  CHECK(totals.held == decltype(totals.held){});
  CHECK(connections->closing().empty());
  CHECK(totals.dropped >= 3 * 99);
}

TEST_CASE("A connection's requests are read a few at a time, in order", "[server]") {
  struct Reader final : server::ReadSlots::Reader {
    void Read() override { reads = true; }

    bool reads = false;
  };
  server::ReadSlots slots;
  std::array<Reader, server::ReadSlots::kSlots + 3> readers;
  for (Reader& reader : readers) slots.Await(reader);
  const auto waiting = std::span(readers).last(3);
  CHECK(std::ranges::count(readers, false, &Reader::reads) == 3);
  CHECK_FALSE(slots.Withdraw(readers[0]));
  CHECK(slots.Withdraw(waiting[0]));
  slots.Release();
  CHECK((!waiting[0].reads && waiting[1].reads && !waiting[2].reads));
}

}  // namespace
}  // namespace rnsign::testing
