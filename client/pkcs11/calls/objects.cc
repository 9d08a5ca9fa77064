// The calls that find objects and read their attributes.
#include "client/pkcs11/token.h"

namespace rnsign::pkcs11 {
namespace {

CK_RV GiveAttribute(const Object& object, CK_ATTRIBUTE& attribute) {
  const std::optional<std::string_view> value = object.Attribute(attribute.type);
  CK_RV code =
      object.IsSensitive(attribute.type) ? CKR_ATTRIBUTE_SENSITIVE : CKR_ATTRIBUTE_TYPE_INVALID;
  if (value) code = GiveList(*value, static_cast<char*>(attribute.pValue), &attribute.ulValueLen);
  if (code != CKR_OK) attribute.ulValueLen = CK_UNAVAILABLE_INFORMATION;
  return code;
}

bool LacksValue(const CK_ATTRIBUTE& attribute) {
  return IsMissing(View(attribute.pValue, attribute.ulValueLen));
}

}  // namespace

extern "C" CK_RV C_GetAttributeValue(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE handle,
                                     CK_ATTRIBUTE* attributes, CK_ULONG count) {
  return WithSession(session, [&](Token& token, Session&) {
    const Object* object = token.objects.Find(handle);
    if (object == nullptr) return CKR_OBJECT_HANDLE_INVALID;
    if (attributes == nullptr && count != 0) return CKR_ARGUMENTS_BAD;
    CK_RV failure = CKR_OK;  // It does not keep the other attributes from being read.
    for (CK_ATTRIBUTE& attribute : std::span(attributes, count)) {
      if (const CK_RV code = GiveAttribute(*object, attribute); code != CKR_OK) failure = code;
    }
    return failure;
  });
}

extern "C" CK_RV C_GetObjectSize(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE handle,
                                 CK_ULONG* size) {
  return WithSession(session, [&](Token& token, Session&) {
    if (token.objects.Find(handle) == nullptr) return CKR_OBJECT_HANDLE_INVALID;
    if (size == nullptr) return CKR_ARGUMENTS_BAD;
    *size = CK_UNAVAILABLE_INFORMATION;
    return CKR_OK;
  });
}

extern "C" CK_RV C_CopyObject(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE handle,
                              CK_ATTRIBUTE* /*changes*/, CK_ULONG /*count*/,
                              CK_OBJECT_HANDLE* /*copy*/) {
  return WithSession(session, [&](Token& token, Session&) {
    return token.objects.Find(handle) == nullptr ? CKR_OBJECT_HANDLE_INVALID
                                                 : CKR_ACTION_PROHIBITED;
  });
}

// It asks the agent what there is now. A search that cannot ask fails, and does not come up empty.
extern "C" CK_RV C_FindObjectsInit(CK_SESSION_HANDLE handle, CK_ATTRIBUTE* attributes,
                                   CK_ULONG count) {
  const std::span<const CK_ATTRIBUTE> wanted(attributes, attributes == nullptr ? 0 : count);
  std::optional<ObjectTable::ListingId> known;
  RNSIGN_CK_TRY(WithSession(handle, [&](Token& token, Session& session) {
    if (session.search) return CKR_OPERATION_ACTIVE;
    if (wanted.size() != count || std::ranges::any_of(wanted, LacksValue)) return CKR_ARGUMENTS_BAD;
    if (!token.objects.IsKnownKey(wanted)) known = token.objects.listing_id();
    return CKR_OK;
  }));

  Answer listing;
  if (known) {
    const CK_RV code = Agent().Ask(ListRequest{{known->data(), known->size()}}, listing);
    RNSIGN_CK_TRY(code == CKR_FUNCTION_REJECTED ? CKR_FUNCTION_FAILED : code);
  }
  return WithSession(handle, [&](Token& token, Session& session) {
    Found found;
    RNSIGN_CK_TRY(token.objects.Update(listing.bytes));
    RNSIGN_CK_TRY(token.objects.Search(wanted, found));
    session.search = std::move(found);
    return CKR_OK;
  });
}

extern "C" CK_RV C_FindObjects(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE* objects, CK_ULONG most,
                               CK_ULONG* count) {
  return WithSession(handle, [&](Token&, Session& session) {
    if (!session.search) return CKR_OPERATION_NOT_INITIALIZED;
    if (objects == nullptr || count == nullptr) return CKR_ARGUMENTS_BAD;
    std::span<CK_OBJECT_HANDLE>& left = session.search->handles;
    *count = std::min<CK_ULONG>(most, left.size());
    std::ranges::copy(left.first(*count), objects);
    left = left.subspan(*count);
    return CKR_OK;
  });
}

extern "C" CK_RV C_FindObjectsFinal(CK_SESSION_HANDLE handle) {
  return WithSession(handle, [](Token&, Session& session) {
    return std::exchange(session.search, std::nullopt) ? CKR_OK : CKR_OPERATION_NOT_INITIALIZED;
  });
}

}  // namespace rnsign::pkcs11
