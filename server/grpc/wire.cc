#include "server/grpc/wire.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "core/keys/public_key.h"

namespace rnsign::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

// Apart from the items. It leaves room for fields that later clients may send.
constexpr size_t kMaxFields = 256;

struct Field {
  int number;
  ByteView whole;
  std::optional<ByteView> contents;  // If it is length-delimited.
};

// Calls `visit` for each field in turn. False if the bytes are malformed, or `visit` gives false.
template <class Visit>
bool ForEachField(ByteView bytes, Visit visit) {
  CodedInputStream input(bytes.data(), static_cast<int>(bytes.size()));
  for (size_t start = 0; start < bytes.size(); start = input.CurrentPosition()) {
    const uint32_t tag = input.ReadTagNoLastTag();
    Field field{WireFormatLite::GetTagFieldNumber(tag)};
    if (WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      int length = 0;
      if (!input.ReadVarintSizeAsInt(&length) || !input.Skip(length)) return false;
      field.contents = bytes.subspan(input.CurrentPosition() - length, length);
    } else if (WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_START_GROUP ||
               !WireFormatLite::SkipField(&input, tag)) {
      return false;
    }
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
    if (!field.contents || field.number == 0 ||
        (field.number != list.field && !HoldsItems(type, field.number))) {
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
  constexpr uint8_t kTag = WireFormatLite::MakeTag(1, WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
  const size_t per_item = 1 + WireFormatLite::LengthDelimitedSize(signatures.signature_bytes);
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
