#include "bench/copy_server.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>

#include "core/log.h"
#include "core/test_keys.h"
#include "server/server.h"

namespace rnsign::bench {
namespace {

// No engine is excused from the known-answer tests, so it really signs until they are over.
class CopyEngine final : public Engine {
 public:
  explicit CopyEngine(KeySize size) : key_(TestKey(size)) {}

  void StartCopying() { copying_ = true; }

  // About a wave of gpu-tensor on an H100.
  absl::StatusOr<Capacity> CapacityFor(KeySize /*size*/) const override {
    return Capacity{.wave = 12'288};
  }

  std::unique_ptr<KeyTables> Prepare(const PrivateKey& /*key*/) const override {
    return std::make_unique<NoTables>();
  }

  absl::Status Sign(std::span<const Task> tasks, Partner* /*partner*/) override {
    for (const Task& task : tasks) {
      std::ranges::copy(task.inputs, task.signatures.begin());
      std::ranges::fill(task.verdicts, Verdict::kPassed);
      if (!copying_) SignInPlace(task.signatures);
    }
    return absl::OkStatus();
  }

 private:
  struct NoTables final : KeyTables {
    std::vector<std::span<std::byte>> SecretRegions() override { return {}; }
  };

  // The tests repeat a few inputs many times.
  void SignInPlace(MutableByteView rows) const {
    const PublicKey& key = key_.public_key();
    std::map<BigInt, BigInt> known;
    for (; !rows.empty(); rows = rows.subspan(key.bytes())) {
      const auto [entry, is_new] = known.try_emplace(FromBigEndian(rows.first(key.bytes())));
      for (size_t i = 0; is_new && i < key_.prime_count(); ++i) {
        const PrimeFactor factor = key_.Factor(i);
        entry->second = (entry->second +
                         PowMod(entry->first, factor.exponent, factor.prime) * factor.idempotent) %
                        key.modulus();
      }
      ToBigEndian(entry->second, rows.first(key.bytes()));
    }
  }

  const PrivateKey& key_;
  std::atomic<bool> copying_ = false;
};

absl::Status Serve(const std::string& key_name, KeySize size, int socket) {
  const auto engine = std::make_shared<CopyEngine>(size);
  const auto offer = [&](const std::vector<int>& /*gpus*/) {
    return std::vector<EngineOffer>{{"copy", engine, 0}};
  };
  RNSIGN_ASSIGN(const auto signer, Signer::Create({.engine = "copy"}, {.gpu_engines = offer}));
  RNSIGN_TRY(signer->AddKey(key_name, 1, TestKey(size)));
  engine->StartCopying();
  RNSIGN_ASSIGN(const auto server, server::Server::Start(*signer, {.listen = "127.0.0.1:0"}));
  send(socket, server->address().data(), server->address().size(), MSG_NOSIGNAL);
  char nothing = 0;
  recv(socket, &nothing, 1, 0);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<CopyServer>> CopyServer::Start(const std::string& key_name,
                                                              KeySize size) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) != 0)
    return absl::ErrnoToStatus(errno, "socketpair");
  const pid_t pid = fork();
  if (pid < 0) return absl::ErrnoToStatus(errno, "fork");
  close(ends[pid == 0 ? 0 : 1]);
  if (pid == 0) {
    const absl::Status status = Serve(key_name, size, ends[1]);
    if (!status.ok()) Log(Severity::kError, status.message());
    _exit(0);
  }
  std::unique_ptr<CopyServer> server(new CopyServer(pid, ends[0]));
  std::array<char, 64> address{};
  const ssize_t length = recv(ends[0], address.data(), address.size(), 0);
  if (length <= 0) return absl::InternalError("the copying server did not start");
  server->address_.assign(address.data(), length);
  return server;
}

CopyServer::~CopyServer() {
  close(socket_);
  waitpid(pid_, nullptr, 0);
}

Seconds CopyServer::CpuTime() const {
  clockid_t clock = 0;
  RNSIGN_CHECK(clock_getcpuclockid(pid_, &clock) == 0);
  return ReadClock(clock);
}

}  // namespace rnsign::bench
