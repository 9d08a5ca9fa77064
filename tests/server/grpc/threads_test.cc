// Open calls and streams, each used from several threads at once.
#include "tests/support/threads.h"

#include <set>

#include "tests/support/fake_stream.h"
#include "tests/support/gate_rig.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

TEST_CASE("Calls come and go on many threads, and leave none open", "[server]") {
  struct Idle final : server::OpenStream {
    void Retire() override {}
  };
  server::OpenCalls open_calls;
  const auto serve = [&] {
    for (size_t i = 0; i < 300; ++i) {
      Idle stream;
      open_calls.LeaveStream(open_calls.EnterStream(stream, i % 3, Time()).value());
      if (open_calls.Enter().ok()) open_calls.Leave();
    }
  };
  const auto retire = [&] {
    for (int i = 0; i < 300; ++i) open_calls.RetireStreams(kNever);
  };
  RunTogether({serve, serve, serve, retire});
  CHECK(open_calls.count() == 0);
}

struct Streams : GateRig {
  using Ending = FakeStream::Ending;
  static constexpr size_t kStreams = 3;
  static constexpr size_t kBatches = 12;  // More than a stream keeps open.

  // Protobuf describes a type at its first use, under a lock that ThreadSanitizer cannot see.
  Streams() { std::ignore = v1::SignBatchRequest::descriptor(); }

  void Start() {
    for (FakeStream& stream : streams) stream.Start();
  }

  void Open(Ending ending) {
    std::vector<v1::SignBatchRequest> requests(kBatches);
    for (size_t id = 0; id < kBatches; ++id) {
      requests[id].set_id(id);
      requests[id].set_key(IsBad(id) ? "missing" : "k");
      requests[id].set_algorithm(v1::ALGORITHM_RS256);
      requests[id].add_messages(std::to_string(id));
    }
    for (size_t i = 0; i < kStreams; ++i)
      streams.emplace_back(server::ServerState{gate, open_calls}, connection, requests, ending);
  }

  // These are answered on the thread that read them, and the others on the signer's.
  static bool IsBad(uint64_t id) { return id % 3 == 1; }

  // Waits for every stream to end with `code`, and gives the number of their replies.
  size_t CheckEndings(grpc::StatusCode code) const {
    size_t count = 0;
    for (const FakeStream& stream : streams) {
      CHECK(stream.code() == code);
      std::set<uint64_t> answered;
      for (const v1::SignBatchResponse& reply : stream.replies()) {
        CHECK(answered.insert(reply.id()).second);
        REQUIRE(reply.failure().code() == (IsBad(reply.id()) ? grpc::NOT_FOUND : grpc::OK));
        REQUIRE(reply.signatures_size() == (IsBad(reply.id()) ? 0 : 1));
        const Bytes digest = DigestOf(Algorithm::kRs256, std::to_string(reply.id()));
        for (const auto& signature : reply.signatures())
          CHECK(key.public_key().Verifies(Algorithm::kRs256, digest, AsBytes(signature)));
      }
      count += answered.size();
    }
    CHECK(open_calls.count() == 0);
    CHECK(connections->totals().held[server::kReplyBytes] == 0);
    return count;
  }

  ~Streams() { connections->Remove(*connection); }

  const std::shared_ptr<server::Connections> connections = std::make_shared<server::Connections>(
      "test", server::ResourceLimits{1, 0, SIZE_MAX}, nullptr);
  const std::shared_ptr<server::Connection> connection = connections->Add(/*descriptor=*/-1);
  server::OpenCalls open_calls;
  std::deque<FakeStream> streams;
};

TEST_CASE_METHOD(Streams, "Streams answer each batch once, whichever threads read and sign it",
                 "[server]") {
  Open(Ending::kCloses);
  Start();
  CHECK(CheckEndings(grpc::OK) == kStreams * kBatches);
  CHECK(AuditedLines() == kStreams * kBatches);
}

TEST_CASE_METHOD(Streams, "A cancelled stream ends, and leaves no work in the queue", "[server]") {
  Open(Ending::kCancelsAtFirstReply);
  Start();
  CHECK(CheckEndings(grpc::CANCELLED) >= kStreams);
  CHECK(signer->Queued().bulk == 0);
}

TEST_CASE_METHOD(Streams, "A server that drains answers every batch that its streams accepted",
                 "[server]") {
  Open(Ending::kStaysOpen);
  Start();
  for (const FakeStream& stream : streams) stream.AwaitFirstReply();
  CHECK(open_calls.Drain(1min) == 0);
  const size_t replies = CheckEndings(grpc::UNAVAILABLE);
  CHECK(replies == AuditedLines());
}

TEST_CASE_METHOD(Streams, "A stream that is retired as it opens accepts nothing", "[server]") {
  const auto retire = [&] {
    while (open_calls.count() < kStreams) std::this_thread::yield();
    open_calls.RetireStreams(kNever);
  };
  RunTogether({[&] { Open(Ending::kStaysOpen); }, retire});
  Start();
  CHECK(CheckEndings(grpc::UNAVAILABLE) == 0);
  CHECK(AuditedLines() == 0);
}

TEST_CASE_METHOD(Streams, "A stream reads no more while eight batches are unanswered", "[server]") {
  v1::SignBatchRequest request;
  request.set_key("k");
  request.set_algorithm(v1::ALGORITHM_RS256);
  request.add_messages("m");
  Held held(*engine);
  streams.emplace_back(server::ServerState{gate, open_calls}, connection,
                       std::vector(kBatches, request), Ending::kCloses);
  Start();
  CHECK(Eventually([&] { return signer->Queued().bulk >= 8; }));
  std::this_thread::sleep_for(50ms);  // Time to read more, if it would.
  CHECK(signer->Queued().bulk == 8);
  held.Release();
  CHECK(streams[0].replies().size() == kBatches);
}

}  // namespace
}  // namespace rnsign::testing
