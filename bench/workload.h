// The digests that a benchmark signs, and the means to tell that it signed them right.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/keys/public_key.h"

namespace rnsign::bench {

// For one thread.
class Workload {
 public:
  // The digests are those of the messages from number `first` on.
  Workload(PublicKey key, Algorithm algorithm, size_t count, size_t first = 0);

  static std::string Message(size_t number) { return std::to_string(number); }

  size_t count() const { return count_; }
  ByteView digests() const { return digests_; }
  ByteView digest(size_t index) const;

  // The digests repeat, so each PKCS#1 signature is either verified by OpenSSL or compared with one
  // that was. PSS signatures never repeat: one of each batch is verified, in turn.
  absl::Status Verify(ByteView signatures);

  // For an engine that only copies: one item of each batch, in turn, must be its own padding.
  absl::Status VerifyCopies(ByteView rows);

 private:
  static constexpr size_t kDistinct = 61;

  PublicKey key_;
  Algorithm algorithm_;
  size_t count_;
  std::vector<uint8_t> digests_;
  std::vector<std::vector<uint8_t>> verified_;
  size_t turn_ = 0;
};

using SignBatch = std::function<absl::Status(const Workload&, MutableByteView signatures)>;

}  // namespace rnsign::bench
