// The C++ client: one interface to a server and to a signer in this process.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "proto/tls_files.h"
#include "signer/batch.h"

namespace rnsign {

class Signer;

struct ClientOptions {
  // For each call to the server, waiting in its queue included.
  std::chrono::milliseconds timeout = std::chrono::minutes(5);
  // How long a call is tried again while the server is lost or full. `SignMany` and `Pipeline` wait
  // for a quota without limit.
  std::chrono::milliseconds retry_for = std::chrono::seconds(30);

  // Without an authority, the system's CAs are trusted. Files that change are read again.
  std::optional<TlsFiles> tls;
  // The name in the servers' certificates. By default it is the host of the first address.
  std::string tls_server_name;

  // Whether concurrent calls of `Sign` share requests to the server.
  bool merge_calls = true;
  // Whether the RNSIGN_TLS* variables apply if `tls` is not given.
  bool tls_from_environment = true;

  // Unless it is empty, this hears of each failure after which a call waits and tries again. It is
  // called on that call's thread.
  std::function<void(const absl::Status&)> on_retry;
};

// What lies behind a call that found no server.
struct Diagnosis {
  absl::Status failure;  // The call's, with its cause if that was found.
  bool every_handshake_fails = false;
  bool is_wrong_address = false;  // Nothing listens there, and nothing has ever answered.
};

// Safe to use from many threads. Messages are hashed here, so they may have any length.
class Client {
 public:
  using Callback = std::function<void(absl::StatusOr<SignedBatch>)>;
  // Gives up on a call. It is safe to use after the call has ended.
  using Canceller = std::function<void()>;

  // `address` is unix:PATH, or one or more HOST:PORT with commas between. Calls go in turn to all
  // healthy replicas. A lone name is looked up again as they come and go. The first call connects.
  // An empty address means that of the variable RNSIGN_SERVER.
  static absl::StatusOr<std::unique_ptr<Client>> Connect(const std::string& address = "",
                                                         const ClientOptions& options = {});
  static std::unique_ptr<Client> InProcess(std::shared_ptr<Signer> signer,
                                           const ClientOptions& options = {});
  virtual ~Client() = default;

  const ClientOptions& options() const { return options_; }

  // A lone call leaves at once. On the way to a server, calls from many threads under one key,
  // version, algorithm and priority share requests, and each keeps its own timeout and error.
  absl::StatusOr<std::string> Sign(const SignOptions& options, std::string_view message);
  // Any number of messages, all under one key and version. To stream them, see `Pipeline`.
  absl::StatusOr<std::vector<std::string>> SignMany(const SignOptions& options,
                                                    std::span<const std::string> messages);

  // One batch of RFC 9474, under a key with the purpose blind. The algorithm plays no part.
  virtual absl::StatusOr<SignedBatch> BlindSign(const SignOptions& options,
                                                std::span<const std::string> blinded_messages) = 0;

  virtual absl::StatusOr<PublicKeyInfo> GetPublicKey(const std::string& key, uint32_t version) = 0;
  virtual absl::StatusOr<std::vector<KeyInfo>> ListKeys() = 0;

  // Starts one batch, with only gRPC's own few retries. `digests` lie back to back, and are read
  // before this returns. `done` is called exactly once, on any thread, and must not block.
  virtual Canceller SubmitDigests(const SignOptions& options, ByteView digests, Callback done) = 0;

  // Says that about that many more signatures will be asked for. See `Signer::ExpectSignatures`; a
  // server is not told.
  virtual void ExpectSignatures(size_t /*count*/) {}

  // How many batches have been sent to a server, those that `Sign` made included.
  virtual uint64_t BatchesSent() const { return 0; }

 protected:
  explicit Client(const ClientOptions& options) : options_(options) {}

 private:
  friend class Retry;

  // One try of `Sign`.
  virtual absl::StatusOr<std::string> SignDigest(const SignOptions& options, ByteView digest);

  // How long a lost server may be expected back without asking why it is lost.
  virtual std::chrono::milliseconds TimeToRecover() const { return {}; }
  // May take a few seconds.
  virtual Diagnosis Diagnose(const absl::Status& failure) { return {failure}; }

  ClientOptions options_;
};

}  // namespace rnsign
