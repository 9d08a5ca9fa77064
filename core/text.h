// Text as editors and shells save it, and users' text in messages.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/bytes.h"
#include "core/secret.h"

namespace rnsign {

// Turns a stream into UTF-8 without a byte order mark. A leading mark selects UTF-16; any other
// stream passes through unchanged, valid UTF-8 or not. A broken UTF-16 unit becomes U+FFFD.
class TextDecoder {
 public:
  // Appends to `out`. A chunk may end anywhere.
  void Decode(ByteView chunk, SecretBytes& out);
  // Appends what was held back at the end of the last chunk.
  void Finish(SecretBytes& out);

 private:
  enum class Encoding : uint8_t { kUndecided, kBytes, kUtf16Little, kUtf16Big };

  void ReadMark(uint8_t byte, SecretBytes& out);
  void ReadUtf16(uint8_t byte, SecretBytes& out);

  Encoding encoding_ = Encoding::kUndecided;
  std::string held_;  // The start of a mark, or half a UTF-16 unit.
  char32_t high_surrogate_ = 0;
};

template <class Text>
void AppendUtf8(char32_t code, Text& out) {
  const int trailing = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  const unsigned lead = trailing == 0 ? 0 : 0xff80U >> trailing;
  out.push_back(static_cast<Text::value_type>(lead | code >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i)
    out.push_back(static_cast<Text::value_type>(0x80 | ((code >> (6 * i)) & 0x3f)));
}

// Decodes a whole file. It also recognises UTF-16 without a mark, if the text starts in ASCII.
SecretBytes DecodeText(ByteView file);

// Reads the standard and the URL alphabet, skips white space, and needs no padding.
std::optional<SecretBytes> DecodeBase64(std::string_view text);
void AppendBase64(ByteView bytes, std::string& out);

// Whether the text is valid UTF-8 with no control characters.
bool IsPrintable(std::string_view text);

// Puts text in quotes for a log or an error: one line, no control characters, at most 200 bytes of
// the original.
std::string Quote(std::string_view text);

}  // namespace rnsign
