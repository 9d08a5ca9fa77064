// Finds objects that stand in text outside any PEM block, as in a table's cells or in JSON.
#pragma once

#include <string_view>

namespace rnsign {

// Gives the first word that starts a DER object in base64 or in hex, or that has PEM in base64. The
// word may be escaped for JSON or a URL. The start of an archive counts too. It is empty if there
// is none.
std::string_view FindStrayObject(std::string_view text);

}  // namespace rnsign
