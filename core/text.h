// Text as editors and shells save it, and users' text in messages.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/bytes.h"
#include "core/secret.h"

namespace rnsign {

// Converts whole characters from the front of `in` to the front of `out`, and shortens both. The
// encodings have iconv's names. Gives 0, or the `errno` with which iconv stopped.
int Transcode(const char* from, std::string_view& in, const char* to, MutableByteView& out);

// Drops a stream's byte order mark, and converts what that declares as UTF-16 to UTF-8. A broken
// unit becomes U+FFFD. Any other stream passes through unchanged, valid UTF-8 or not.
class TextDecoder {
 public:
  // Appends to `out`. A chunk may end anywhere.
  void Decode(ByteView chunk, SecretBytes& out);
  // Appends what was held back at the end of the last chunk.
  void Finish(SecretBytes& out);

 private:
  bool is_past_mark_ = false;
  const char* encoding_ = nullptr;  // Null to pass through.
  SecretBytes held_;                // The start of a mark, or of a character.
};

// The same for a whole file. Stored settings may lack the mark: two ASCII units stand for it.
SecretBytes DecodeText(ByteView file);

// For formats that are ASCII: skips every byte but printable ASCII and white space.
SecretBytes AsciiOf(SecretBytes text);

// Reads the standard and the URL alphabet, skips white space, and needs no padding.
std::optional<SecretBytes> DecodeBase64(std::string_view text);
void AppendBase64(ByteView bytes, std::string& out);

// Whether the text is valid UTF-8 with no control characters.
bool IsPrintable(std::string_view text);

// Puts text in quotes for a log or an error: one line, no control characters, at most 200 bytes of
// the original.
std::string Quote(std::string_view text);

}  // namespace rnsign
