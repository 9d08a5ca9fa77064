// Requests from bytes, and replies to bytes. A batch's items bypass Protobuf's objects, which would
// cost an allocation for each, and twenty times its size for a request of two million empty ones.
#pragma once

#include <google/protobuf/message.h>
#include <grpcpp/support/byte_buffer.h>

#include "core/status.h"
#include "signer/batch.h"

namespace rnsign::server {

inline constexpr int kMaxRequestBytes = 4 << 20;

// What a request holds in its `repeated bytes` fields.
struct ItemList {
  std::vector<ByteView> items;  // No more than a batch can have.
  size_t count = 0;
  int field = 0;          // The number of the field that they came in.
  bool is_mixed = false;  // They came in more than one.
};

// Puts the items in `list`, as views of `bytes`, and all else in `message`.
absl::Status ParseRequest(ByteView bytes, google::protobuf::Message& message, ItemList& list);

template <class Message>
class Request {
 public:
  // Empties the buffer.
  explicit Request(grpc::ByteBuffer& buffer) {
    if (!buffer.TrySingleSlice(&bytes_).ok()) std::ignore = buffer.DumpToSingleSlice(&bytes_);
    buffer.Clear();
    error = ParseRequest({bytes_.begin(), bytes_.size()}, message, list);
  }

  Message message;
  ItemList list;
  absl::Status error;

 private:
  grpc::Slice bytes_;
};

// The signatures become field 1, a `repeated bytes`, and are followed by `message`.
grpc::ByteBuffer Serialize(const google::protobuf::Message& message,
                           const SignedBatch& signatures = {});

}  // namespace rnsign::server
