// Random bytes, from the kernel. OpenSSL's provider may draw all of a program's from its token.
#include <sys/random.h>

#include <cerrno>

#include "client/pkcs11/token.h"

namespace rnsign::pkcs11 {

extern "C" CK_RV C_GenerateRandom(CK_SESSION_HANDLE session, CK_BYTE* bytes, CK_ULONG size) {
  RNSIGN_CK_TRY(CheckSession(session));
  if (bytes == nullptr && size != 0) return CKR_ARGUMENTS_BAD;
  const Uncancellable uncancellable;
  for (std::span left(bytes, size); !left.empty();) {
    const ssize_t count = getrandom(left.data(), left.size(), 0);
    if (count < 0 && errno != EINTR) return CKR_FUNCTION_FAILED;
    if (count > 0) left = left.subspan(count);
  }
  return CKR_OK;
}

extern "C" CK_RV C_SeedRandom(CK_SESSION_HANDLE session, CK_BYTE* /*seed*/, CK_ULONG /*size*/) {
  RNSIGN_CK_TRY(CheckSession(session));
  return CKR_RANDOM_SEED_NOT_SUPPORTED;
}

}  // namespace rnsign::pkcs11
