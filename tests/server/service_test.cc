// The real rnsignd, through generated stubs.
#include <grpcpp/create_channel.h>

#include <map>

#include "rnsign/v1/signer.grpc.pb.h"
#include "tests/support/programs.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

struct Service {
  explicit Service(const std::string& flags = "") {
    REQUIRE(Shell(folder,
                  "mkdir -p keys/a; cp $KEYS/exponent-3.pem keys/a/1.pem; cp $KEYS/pkcs1.pem "
                  "keys/a/2.pem;"
                  "cp $KEYS/rsa-pss-oid.pem keys/pss.pem")
                .status == 0);
    daemon.emplace(folder, "--keys keys " + flags);
    stub = v1::Signer::NewStub(
        grpc::CreateChannel(daemon->address(), grpc::InsecureChannelCredentials()));
  }

  ~Service() {
    CHECK(daemon->Stop() == 0);
    CHECK_FALSE(Mentions(daemon->log(), "error:"));  // A fallback must not hide a failed check.
  }

  template <class Request, class Reply>
  grpc::Status Invoke(grpc::Status (v1::Signer::Stub::*method)(grpc::ClientContext*, const Request&,
                                                               Reply*),
                      const Request& request, Reply& reply,
                      std::chrono::milliseconds timeout = 60s) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + timeout);
    return (*stub.*method)(&context, request, &reply);
  }

  static v1::SignBatchRequest Batch(int messages, uint64_t id = 0) {
    v1::SignBatchRequest request;
    request.set_key("a");
    request.set_algorithm(v1::ALGORITHM_RS256);
    request.set_id(id);
    for (int i = 0; i < messages; ++i) request.add_messages(std::to_string(i));
    return request;
  }

  grpc::Status Send(const v1::SignBatchRequest& request, std::chrono::milliseconds timeout = 60s) {
    return Invoke(&v1::Signer::Stub::SignBatch, request, batch, timeout);
  }

  static std::string Expected(std::string_view message, const char* key = "pkcs1.pem") {
    return std::string(
        AsText(OpenSslSignature(DataFile("keys") / key, Algorithm::kRs256, message)));
  }

  TempFolder folder;
  std::optional<Daemon> daemon;
  std::unique_ptr<v1::Signer::Stub> stub;
  v1::SignBatchResponse batch;
};

TEST_CASE_METHOD(Service, "Sign takes a message or a digest, under any algorithm and version",
                 "[server]") {
  v1::SignRequest request;
  v1::SignResponse reply;
  const auto sign = [&] { return Invoke(&v1::Signer::Stub::Sign, request, reply).error_code(); };
  request.set_key("a");
  request.set_algorithm(v1::ALGORITHM_RS256);
  CHECK(sign() == grpc::INVALID_ARGUMENT);
  request.set_digest("short");
  CHECK(sign() == grpc::INVALID_ARGUMENT);

  request.set_message("");
  request.set_priority(v1::PRIORITY_LATENCY);
  REQUIRE(sign() == grpc::OK);
  CHECK(reply.signature() == Expected(""));
  CHECK(reply.key_version() == 2);

  for (const AlgorithmInfo& info : kAlgorithms) {
    v1::Algorithm algorithm{};
    REQUIRE(v1::Algorithm_Parse(absl::StrCat("ALGORITHM_", info.name), &algorithm));
    const Bytes digest = DigestOf(info.algorithm, "hello");
    request.set_algorithm(algorithm);
    request.set_digest(AsText(digest));
    request.set_key_version(1);
    REQUIRE(sign() == grpc::OK);
    CHECK(DataKey("exponent-3.pem")
              .public_key()
              .Verifies(info.algorithm, digest, AsBytes(reply.signature())));
    CHECK(reply.key_version() == 1);
  }
}

TEST_CASE_METHOD(Service, "In a batch, a bad item fails alone", "[server]") {
  v1::SignBatchRequest request = Batch(0, /*id=*/77);
  for (const std::string_view message : {"", "x", "", "y", ""}) {
    request.add_digests(
        message.empty() ? "bad" : std::string(AsText(DigestOf(Algorithm::kRs256, message))));
  }
  REQUIRE(Send(request).ok());
  CHECK(batch.id() == 77);
  CHECK(std::ranges::equal(batch.signatures(),
                           std::vector<std::string>{"", Expected("x"), "", Expected("y"), ""}));
  REQUIRE(batch.errors_size() == 3);
  CHECK(batch.errors(1).index() == 2);
  CHECK(batch.errors(1).code() == grpc::INVALID_ARGUMENT);
  CHECK(Mentions(batch.errors(1).message(), "3 bytes"));
}

TEST_CASE_METHOD(Service, "A bad request gets its status and cause", "[server]") {
  const auto refuses = [&](auto change, grpc::StatusCode code, std::string_view cause) {
    v1::SignBatchRequest request = Batch(1);
    change(request);
    const grpc::Status status = Send(request);
    CHECK(status.error_code() == code);
    CHECK(Mentions(status.error_message(), cause));
  };
  refuses([](auto& r) { r.set_key("no\nsuch"); }, grpc::NOT_FOUND, R"('no\nsuch')");
  refuses([](auto& r) { r.set_key_version(3); }, grpc::NOT_FOUND, "version 3");
  refuses([](auto& r) { r.clear_key(); }, grpc::INVALID_ARGUMENT, "key");
  refuses([](auto& r) { r.set_key("pss"); }, grpc::INVALID_ARGUMENT, "PSS");
  refuses([](auto& r) { r.clear_algorithm(); }, grpc::INVALID_ARGUMENT, "algorithm");
  refuses([](auto& r) { r.set_algorithm(static_cast<v1::Algorithm>(257)); }, grpc::INVALID_ARGUMENT,
          "algorithm");
  refuses([](auto& r) { r.add_digests("x"); }, grpc::INVALID_ARGUMENT, "not both");
  refuses([](auto& r) { r = Batch(0); }, grpc::INVALID_ARGUMENT, "empty");
  refuses([](auto& r) { r = Batch(4097); }, grpc::INVALID_ARGUMENT, "4096");
  refuses([](auto& r) { r.add_messages(std::string(size_t{4} << 20, 'x')); },
          grpc::RESOURCE_EXHAUSTED, "larger");
}

TEST_CASE_METHOD(Service, "The largest batch comes back whole and in order", "[server]") {
  REQUIRE(Send(Batch(4096)).ok());
  REQUIRE(batch.signatures_size() == 4096);
  const PublicKey key = DataKey("pkcs1.pem").public_key();
  for (int i = 0; i < 4096; ++i) {
    REQUIRE(key.Verifies(Algorithm::kRs256, DigestOf(Algorithm::kRs256, std::to_string(i)),
                         AsBytes(batch.signatures(i))));
  }
}

TEST_CASE_METHOD(Service, "A stream answers every batch, and outlives a bad one", "[server]") {
  grpc::ClientContext context;
  const auto stream = stub->SignStream(&context);
  for (int id = 0; id < 30; ++id) {
    v1::SignBatchRequest request = Batch(1 + id % 4, id);
    if (id == 5) request.set_key("missing");
    REQUIRE(stream->Write(request));
  }
  stream->WritesDone();
  std::map<uint64_t, v1::SignBatchResponse> replies;
  while (stream->Read(&batch)) replies[batch.id()] = batch;
  CHECK(stream->Finish().ok());
  REQUIRE(replies.size() == 30);
  for (const auto& [id, reply] : replies) {
    CHECK(reply.failure().code() == (id == 5 ? grpc::NOT_FOUND : grpc::OK));
    REQUIRE(std::cmp_equal(reply.signatures_size(), id == 5 ? 0 : 1 + id % 4));
    for (int i = 0; i < reply.signatures_size(); ++i)
      CHECK(reply.signatures(i) == Expected(std::to_string(i)));
  }
}

TEST_CASE("A full queue refuses, and abandoned work gives its room back", "[server]") {
  Service service("--engine cpu-portable --threads 1 --max-queue 4096");
  const auto settles_to = [&](grpc::StatusCode code) {
    for (int attempt = 0; attempt < 2000; ++attempt) {
      if (service.Send(Service::Batch(1)).error_code() == code) return true;
    }
    return false;
  };
  CHECK(service.Send(Service::Batch(4096), 100ms).error_code() == grpc::DEADLINE_EXCEEDED);
  CHECK(settles_to(grpc::OK));

  grpc::ClientContext context;
  const auto stream = service.stub->SignStream(&context);
  // The first is answered only after the server has started to read the second.
  REQUIRE(stream->Write(Service::Batch(0)));
  for (int i = 0; i < 4; ++i) REQUIRE(stream->Write(Service::Batch(4096)));
  do {
    REQUIRE(stream->Read(&service.batch));
  } while (service.batch.failure().code() != grpc::UNAVAILABLE);
  CHECK(settles_to(grpc::UNAVAILABLE));
  context.TryCancel();
  CHECK(stream->Finish().error_code() == grpc::CANCELLED);
  CHECK(settles_to(grpc::OK));
}

TEST_CASE_METHOD(Service, "Keys are listed, and their public halves served", "[server]") {
  v1::ListKeysResponse list;
  REQUIRE(Invoke(&v1::Signer::Stub::ListKeys, {}, list).ok());
  REQUIRE(list.keys_size() == 2);
  CHECK(list.keys(0).name() == "a");
  CHECK(std::ranges::equal(list.keys(0).versions(), std::array{1U, 2U}));
  CHECK(list.keys(0).bits() == 2048);
  CHECK(list.keys(1).algorithms_size() == 3);

  v1::GetPublicKeyRequest request;
  v1::GetPublicKeyResponse reply;
  request.set_key("a");
  REQUIRE(Invoke(&v1::Signer::Stub::GetPublicKey, request, reply).ok());
  CHECK(reply.pem() == ReadFile(DataFile("keys/spki.pem")));
  CHECK(reply.key_version() == 2);
  CHECK(reply.bits() == 2048);
  CHECK(Mentions(daemon->log(), "cpu-portable is ready"));
  CHECK(Mentions(daemon->log(), "gpu-kawamura on GPU 0 is "));
}

TEST_CASE_METHOD(Service, "Health and reflection answer grpcurl", "[server]") {
  if (Shell(folder, "command -v grpcurl").status != 0) SKIP("grpcurl is not installed");
  CHECK(Mentions(Shell(folder, "grpcurl -plaintext " + daemon->address() + " list").out,
                 "rnsign.v1.Signer"));
  for (const std::string name : {"", "rnsign.v1.Signer"}) {
    const std::string command =
        absl::StrCat(R"(grpcurl -plaintext -d '{"service": ")", name, "\"}' ", daemon->address(),
                     " grpc.health.v1.Health/Check");
    CHECK(Mentions(Shell(folder, command).out, "\"SERVING\""));
  }
}

TEST_CASE("The server listens only where it is safe and free", "[server]") {
  const Service service;
  const auto refusal = [&](const std::string& address) {
    const Output output =
        Shell(service.folder, "timeout 30 rnsignd --keys keys --listen " + address);
    return output.status == 1 ? output.err : "";
  };
  for (const char* address : {"0.0.0.0:0", "[::]:0", "127.0.0.1.example.com:0", ":0"})
    CHECK(Mentions(refusal(address), "loopback"));
  CHECK(Mentions(refusal("127.0.0.1"), "HOST:PORT"));
  CHECK(Mentions(refusal(service.daemon->address()), "in use"));

  const TempFolder sockets;
  const std::string socket = "unix:" + (sockets / "s").string();
  Service on_socket("--listen " + socket);
  CHECK(Mentions(refusal(socket), "in use"));
  CHECK(on_socket.Send(Service::Batch(1)).ok());
}

}  // namespace
}  // namespace rnsign::testing
