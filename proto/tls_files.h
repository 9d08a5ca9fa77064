// The files that one end of a TLS connection needs.
#pragma once

#include <string>

namespace rnsign {

// Any may be empty, but the first two only together.
struct TlsFiles {
  std::string certificate;  // This end's, followed by those of any intermediate CAs.
  std::string key;          // Not encrypted.
  std::string authority;    // The CAs that vouch for the other end.

  bool operator==(const TlsFiles&) const = default;
};

}  // namespace rnsign
