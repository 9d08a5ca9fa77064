// Open calls and streams, each used from several threads at once.
#include "tests/support/threads.h"

#include <set>

#include "tests/support/fake_stream.h"
#include "tests/support/gate_rig.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

TEST_CASE("Calls come and go on many threads, and leave nothing charged", "[server]") {
  struct Reader final : server::OpenCall {
    void Abort() override { aborted = true; }
    bool aborted = false;
  };
  server::OpenCalls open_calls;
  std::atomic<size_t> aborted = 0;
  const auto serve = [&] {
    size_t own = 0;
    for (size_t i = 0; i < 300; ++i) {
      Reader reader;
      const auto handle =
          (i % 2 == 0 ? open_calls.Enter(reader) : open_calls.EnterStream(reader, i % 3, Time()))
              .value();
      const size_t bytes = i % 10 == 0 ? server::OpenCalls::kMaxUnsentBytes + 1 : 1;
      open_calls.AddUnsent(handle, bytes);
      open_calls.NoteSent(handle, bytes);
      open_calls.Leave(handle);
      own += size_t{reader.aborted};
    }
    aborted += own;
  };
  const auto retire = [&] {
    for (int i = 0; i < 300; ++i) open_calls.RetireStreams(kNever);
  };
  const auto scrape = [&] {
    for (int i = 0; i < 300; ++i) open_calls.totals();
  };
  RunTogether({serve, serve, serve, retire, scrape});

  const server::OpenCalls::Totals totals = open_calls.totals();
  CHECK(totals.calls == 0);
  CHECK(totals.unsent_bytes == 0);
  CHECK(totals.aborted == aborted);
  CHECK(aborted >= 90);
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
      streams.emplace_back(server::ServerState{gate, open_calls}, requests, ending);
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
    CHECK(open_calls.totals().calls == 0);
    CHECK(open_calls.totals().unsent_bytes == 0);
    return count;
  }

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
    while (open_calls.totals().calls < kStreams) std::this_thread::yield();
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
  streams.emplace_back(server::ServerState{gate, open_calls}, std::vector(kBatches, request),
                       Ending::kCloses);
  Start();
  CHECK(Eventually([&] { return signer->Queued().bulk >= 8; }));
  std::this_thread::sleep_for(50ms);  // Time to read more, if it would.
  CHECK(signer->Queued().bulk == 8);
  held.Release();
  CHECK(streams[0].replies().size() == kBatches);
}

}  // namespace
}  // namespace rnsign::testing
