// Requests with fields that this server does not know, as a later client may send them.
#include "server/grpc/wire.h"

#include <catch2/generators/catch_generators.hpp>

#include "rnsign/v1/signer.pb.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

// In hex: the key "k" and the message "a", and then the message "b" and the id 7.
constexpr std::string_view kFirstFields = "0a016b1a0161", kLastFields = "1a01623807";

// Gives "KEY ID ITEM..." of that request with `hex` in its middle, or the error.
std::string ParseAround(std::string_view hex, std::string_view last = kLastFields) {
  const Bytes bytes = FromHex(absl::StrCat(kFirstFields, hex, last));
  v1::SignBatchRequest request;
  server::ItemList list;
  const absl::Status status = server::ParseRequest(bytes, request, list);
  if (!status.ok()) return status.ToString();
  CHECK(list.count == list.items.size());
  CHECK_FALSE(list.is_mixed);
  std::string found = absl::StrCat(request.key(), " ", request.id());
  for (const ByteView item : list.items) absl::StrAppend(&found, " ", AsText(item));
  return found;
}

std::string Times(size_t count, std::string_view hex) {
  std::string all;
  while (count-- > 0) all += hex;
  return all;
}

constexpr std::string_view kAsSent = "k 7 a b";
constexpr std::string_view kMalformed =
    "INVALID_ARGUMENT: the request is not a valid rnsign.v1.SignBatchRequest";

// Tags 78 to 7f are those of field 15, and 73 and 74 open and close a group 14.
TEST_CASE("Unknown fields of every wire type are skipped", "[server]") {
  const auto [what, hex] = GENERATE(table<const char*, const char*>({
      {"the longest varint", "78ffffffffffffffffff01"},
      {"64 bits that look like an item", "791a06787878787878"},
      {"32 bits that look like an item", "7d1a027878"},
      {"bytes that look like an item", "7a031a0178"},
      {"no bytes", "7a00"},
      {"the highest field number", "f8ffffff0f01"},
      {"an empty group", "7b7c"},
      {"a group with every type", "7b08011100000000000000002a0178350000000073747c"},
      {"a group whose fields have the numbers of the key and the items", "7b0a01781a01782201787c"},
      {"an item's number after an inner group has closed", "7b737b7c741a01787c"},
      {"the items' number with other types", "18011d000000001b1a01781c"},
  }));
  CAPTURE(what);
  CHECK(ParseAround(hex) == kAsSent);
  CHECK(ParseAround(hex, "") == "k 0 a");
}

TEST_CASE("Broken fields and groups are refused", "[server]") {
  const auto [what, hex] = GENERATE(table<const char*, const char*>({
      {"a group that never closes", "7b"},
      {"an outer group that never closes", "7b7374"},
      {"an end with no start", "7c"},
      {"an end before its start", "7c7b"},
      {"the end of another group", "7b74"},
      {"groups that overlap", "7b737c74"},
      {"an end that is inside a field", "7b7a017c"},
      {"wire type 6", "7e"},
      {"wire type 7 in a group", "7b7f7c"},
      {"field number 0", "0000"},
      {"a varint of eleven bytes", "78ffffffffffffffffffff01"},
      {"a length past the end", "7a7f"},
      {"an item with a length of 2^32", "1a8080808010"},
  }));
  CAPTURE(what);
  CHECK(ParseAround(hex) == kMalformed);
  CHECK(ParseAround(hex, "") == kMalformed);
}

TEST_CASE("A request that ends within a field is refused", "[server]") {
  for (const char* hex : {"f8", "78", "7880", "7900000000000000", "7d000000", "7a", "1a0278"}) {
    CAPTURE(hex);
    CHECK(ParseAround(hex, "") == kMalformed);
  }
}

TEST_CASE("Groups are limited in depth, and fields in number", "[server]") {
  const auto nested = [](size_t depth) { return Times(depth, "7b") + Times(depth, "7c"); };
  CHECK(ParseAround(nested(100)) == kAsSent);
  CHECK(ParseAround(nested(101)) == kMalformed);
  CHECK(Mentions(ParseAround(nested(100'000)), "more than 256 fields"));

  // The key and the id are two more.
  CHECK(ParseAround(Times(254, "7800")) == kAsSent);
  CHECK(Mentions(ParseAround(Times(255, "7800")), "more than 256 fields"));
  CHECK(Mentions(ParseAround("7b" + Times(255, "1a00") + "7c"), "more than 256 fields"));
}

}  // namespace
}  // namespace rnsign::testing
