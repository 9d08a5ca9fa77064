#include "server/grpc/wire.h"

#include <google/protobuf/io/coded_stream.h>

#include "core/key_size.h"

namespace rnsign::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

// Apart from the items. It leaves room for fields that later clients may send.
constexpr size_t kMaxFields = 256;

// The low three bits of a tag: https://protobuf.dev/programming-guides/encoding/
enum WireType : uint8_t { kVarint, kFixed64, kDelimited, kStartGroup, kEndGroup, kFixed32 };

struct Field {
  int number;
  ByteView whole;
  std::optional<ByteView> contents;  // If it is length-delimited, and in no group.
};

// Calls `visit` for each field in turn. False if the bytes are malformed, or `visit` gives false.
template <class Visit>
bool ForEachField(ByteView bytes, Visit visit) {
  CodedInputStream input(bytes.data(), static_cast<int>(bytes.size()));
  int groups = 0;  // Open ones. Protobuf checks later that their ends match.
  for (size_t start = 0; start < bytes.size(); start = input.CurrentPosition()) {
    const uint32_t tag = input.ReadTagNoLastTag();
    Field field{static_cast<int>(tag >> 3)};
    const uint32_t type = tag & 7;
    if (field.number == 0 || type > kFixed32 || (type == kEndGroup && groups == 0)) return false;
    groups += int{type == kStartGroup} - int{type == kEndGroup};
    int length = 8 * int{type == kFixed64} + 4 * int{type == kFixed32};
    if (uint64_t value = 0; type == kVarint && !input.ReadVarint64(&value)) return false;
    if ((type == kDelimited && !input.ReadVarintSizeAsInt(&length)) || !input.Skip(length))
      return false;
    // Within a group, numbers mean something else.
    if (type == kDelimited && groups == 0)
      field.contents = bytes.subspan(input.CurrentPosition() - length, length);
    field.whole = bytes.subspan(start, input.CurrentPosition() - start);
    if (!visit(field)) return false;
  }
  return true;
}

// Adds one for the field and for each within it. No request's type contains itself.
bool CountFields(const Field& field, const Descriptor& parent, size_t& count) {
  if (++count > kMaxFields) return false;
  const FieldDescriptor* known = parent.FindFieldByNumber(field.number);
  if (known == nullptr || known->message_type() == nullptr || !field.contents) return true;
  return ForEachField(*field.contents, [&](const Field& inner) {
    return CountFields(inner, *known->message_type(), count);
  });
}

bool HoldsItems(const Descriptor& type, int number) {
  const FieldDescriptor* known = type.FindFieldByNumber(number);
  return known != nullptr && known->is_repeated() && known->type() == FieldDescriptor::TYPE_BYTES;
}

}  // namespace

absl::Status ParseRequest(ByteView bytes, google::protobuf::Message& message, ItemList& list) {
  const Descriptor& type = *message.GetDescriptor();
  std::string rest;
  size_t fields = 0;
  const bool is_sound = ForEachField(bytes, [&](const Field& field) {
    if (!field.contents || (field.number != list.field && !HoldsItems(type, field.number))) {
      rest += AsText(field.whole);
      return CountFields(field, type, fields);
    }
    list.is_mixed |= list.count > 0 && field.number != list.field;
    list.field = field.number;
    if (++list.count <= MaxBatchItems(kMinModulusBits)) list.items.push_back(*field.contents);
    return true;
  });
  if (fields > kMaxFields)
    return Invalid("the request has more than ", kMaxFields, " fields besides its items");
  if (!is_sound || !message.ParseFromString(rest))
    return Invalid("the request is not a valid ", type.full_name());
  return absl::OkStatus();
}

grpc::ByteBuffer Serialize(const google::protobuf::Message& message,
                           const SignedBatch& signatures) {
  constexpr uint8_t kTag = 1 << 3 | kDelimited;
  const size_t per_item =
      1 + CodedOutputStream::VarintSize64(signatures.signature_bytes) + signatures.signature_bytes;
  const size_t failed = signatures.errors.size();
  grpc_slice slice = grpc_slice_malloc((signatures.size() - failed) * per_item + failed * 2 +
                                       message.ByteSizeLong());
  uint8_t* out = GRPC_SLICE_START_PTR(slice);
  auto error = signatures.errors.begin();
  for (size_t i = 0; i < signatures.size(); ++i) {
    ByteView signature = signatures.signature(i);
    if (error != signatures.errors.end() && error->index == i) {
      signature = {};
      ++error;
    }
    *out++ = kTag;
    out = CodedOutputStream::WriteVarint64ToArray(signature.size(), out);
    out = std::ranges::copy(signature, out).out;
  }
  RNSIGN_CHECK(message.SerializeWithCachedSizesToArray(out) == GRPC_SLICE_END_PTR(slice));
  const grpc::Slice owned(slice, grpc::Slice::STEAL_REF);
  return {&owned, 1};
}

}  // namespace rnsign::server
