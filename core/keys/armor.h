// Finds the DER objects in a file, however it was saved: binary, PEM or bare base64; UTF-8 or
// UTF-16; with any line ends or none; indented, quoted or escaped; with other text around them.
// It knows nothing of what the objects are.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/bytes.h"
#include "core/secret.h"
#include "core/status.h"

namespace rnsign {

struct ArmoredObject {
  std::string label;     // From the BEGIN line; empty without one. Labels can lie.
  std::string dek_info;  // "CIPHER,IV" if the body is encrypted as in RFC 1421.
  size_t line = 1;       // Where it starts.
  // A damaged object carries its error, and does not hide the objects after it.
  absl::StatusOr<SecretBytes> der;
};

// Whether the bytes start with a DER sequence, and not with text.
bool LooksLikeDer(ByteView bytes);
// The length that the header of a DER sequence declares for the whole of it. BER's indefinite
// length, which some PKCS#12 writers use, counts as all of `bytes`.
std::optional<size_t> DeclaredLength(ByteView bytes);

// Where PEM text with no zero bytes can be cut so that its last block stays whole; 0 if nowhere.
size_t StartOfLastBlock(std::string_view text);
// Whether the text has no block, and nothing else that `Search::kEverywhere` would report.
bool IsOnlyText(std::string_view text);
size_t CountLines(std::string_view text);

// Whether an object also counts as a damaged one where it is only a word in the text around blocks.
enum class Search : uint8_t { kBlocks, kEverywhere };

// Gives: at least one object, in file order. The remains of an object count as a damaged one, so
// that nothing is passed over in silence.
absl::StatusOr<std::vector<ArmoredObject>> Unarmor(ByteView file, Search search = Search::kBlocks);

}  // namespace rnsign
