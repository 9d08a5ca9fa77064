// As much of DER as certificates need. Bytes are held in strings, and read through views.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/time/time.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rnsign::der {

inline constexpr uint8_t kBoolean = 0x01;
inline constexpr uint8_t kInteger = 0x02;
inline constexpr uint8_t kBitString = 0x03;
inline constexpr uint8_t kOctetString = 0x04;
inline constexpr uint8_t kNull = 0x05;
inline constexpr uint8_t kOid = 0x06;
inline constexpr uint8_t kEnumerated = 0x0a;
inline constexpr uint8_t kUtf8String = 0x0c;
inline constexpr uint8_t kNumericString = 0x12;
inline constexpr uint8_t kPrintableString = 0x13;
inline constexpr uint8_t kTeletexString = 0x14;
inline constexpr uint8_t kIa5String = 0x16;
inline constexpr uint8_t kUtcTime = 0x17;
inline constexpr uint8_t kGeneralizedTime = 0x18;
inline constexpr uint8_t kUniversalString = 0x1c;
inline constexpr uint8_t kBmpString = 0x1e;
inline constexpr uint8_t kSequence = 0x30;
inline constexpr uint8_t kSet = 0x31;

// The tag [number], on a plain value and on one that holds others.
constexpr uint8_t Field(int number) { return 0x80 | number; }
constexpr uint8_t Group(int number) { return 0xa0 | number; }

struct Element {
  uint8_t tag = 0;
  std::string_view content;
  std::string_view whole;  // With its tag and length.
};

// The first thing that a reader did not expect, if any.
struct Fault {
  explicit operator bool() const { return cause != nullptr; }
  // As in "in its subject, a value is missing".
  std::string Text() const {
    return field == nullptr ? cause : absl::StrCat("in its ", field, ", ", cause);
  }

  const char* field = nullptr;
  const char* cause = nullptr;
};

// Never reads outside its input, allocates, or recurses at the input's bidding. Anything unexpected
// sets `fault`, which a reader shares with those that it makes; from then on they are all empty.
// A parser can therefore read as if all were well, and look once at the end.
class Reader {
 public:
  Reader(std::string_view bytes, Fault& fault) : rest_(bytes), fault_(fault) {}

  bool empty() const { return rest_.empty() || fault_; }
  bool At(uint8_t tag) const { return !empty() && static_cast<uint8_t>(rest_[0]) == tag; }
  void Require(bool condition, const char* otherwise) const {
    if (!condition && !fault_) fault_.cause = otherwise;
  }
  void RequireEnd() const { Require(empty(), "something follows the last value"); }
  // Names the field that is to blame for a fault from here on.
  Reader& In(const char* field) {
    if (!fault_) fault_.field = field;
    return *this;
  }

  Element Take();
  Element Take(uint8_t tag);
  // Gives an empty element if the next one has another tag.
  Element TakeIf(uint8_t tag) { return At(tag) ? Take() : Element(); }
  Reader Enter(uint8_t tag) { return Within(Take(tag).content); }
  Reader EnterIf(uint8_t tag) { return Within(TakeIf(tag).content); }
  Reader Within(std::string_view bytes) const { return {bytes, fault_}; }

  std::string_view TakeOid();
  // Big-endian, with no leading zero. A negative number is unexpected.
  std::string_view TakeNatural();
  // A BIT STRING of whole bytes.
  std::string_view TakeBits();
  // False if it is left out.
  bool TakeOptionalBoolean();
  absl::Time TakeTime();
  // Takes all that is left, which must be well-formed and at most that deep.
  void TakeAll(int depth);

 private:
  std::string_view rest_;
  Fault& fault_;
};

std::string Header(uint8_t tag, size_t length);

template <class... Parts>
std::string Write(uint8_t tag, const Parts&... parts) {
  return absl::StrCat(Header(tag, (std::string_view(parts).size() + ... + 0)), parts...);
}

template <class... Parts>
std::string Sequence(const Parts&... parts) {
  return Write(kSequence, parts...);
}

inline std::string Bits(std::string_view bytes) {
  return Write(kBitString, std::string(1, '\0'), bytes);
}

// The content of an INTEGER, for a big-endian number that may have leading zeros.
std::string NaturalContent(std::string_view number);

std::string WriteGeneralizedTime(absl::Time time);
// UTCTime through 2049 and GeneralizedTime after, as RFC 5280 asks.
std::string WriteTime(absl::Time time);

// Between the content of an object identifier and its dotted form.
std::optional<std::string> ParseOid(std::string_view dotted);
std::string OidText(std::string_view content);
// The dotted form, and OpenSSL's name for it if there is one.
std::string DescribeOid(std::string_view content);
// Whether an arc passes 31 bits, as those under 2.25 do. Go cannot read that in most places.
bool HasLargeArc(std::string_view oid);

}  // namespace rnsign::der
