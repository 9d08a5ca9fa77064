// The types of PKCS#11, and its conventions for giving back results.
#pragma once

#include <p11-kit/pkcs11.h>

#include <algorithm>
#include <span>
#include <string_view>

// Returns from the calling function unless `code` is CKR_OK.
#define RNSIGN_CK_TRY(code)                                  \
  do {                                                       \
    if (const CK_RV rv_ = (code); rv_ != CKR_OK) return rv_; \
  } while (false)

namespace rnsign::pkcs11 {

inline constexpr CK_SLOT_ID kSlot = 0;

// A caller's bytes.
inline std::string_view View(const void* bytes, CK_ULONG size) {
  return {static_cast<const char*>(bytes), size};
}

inline bool IsMissing(std::string_view bytes) { return bytes.data() == nullptr && !bytes.empty(); }

// Tells the caller how many items there are, and copies them unless it asked only for that.
template <class T>
CK_RV GiveList(std::span<const std::type_identity_t<T>> items, T* list, CK_ULONG* count) {
  if (count == nullptr) return CKR_ARGUMENTS_BAD;
  const bool fits = list != nullptr && *count >= items.size();
  if (fits) std::ranges::copy(items, list);
  *count = items.size();
  return fits || list == nullptr ? CKR_OK : CKR_BUFFER_TOO_SMALL;
}

// Text is padded with spaces, and has no terminator.
inline void GiveText(std::string_view text, std::span<CK_UTF8CHAR> field) {
  std::ranges::fill(field, ' ');
  std::copy_n(text.begin(), std::min(text.size(), field.size()), field.begin());
}

}  // namespace rnsign::pkcs11
