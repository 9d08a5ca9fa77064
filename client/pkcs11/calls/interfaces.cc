// The tables through which programs reach the other calls: that of PKCS#11 3.0, and that of 2.40.
#include <cstring>

#include "client/pkcs11/cryptoki.h"

namespace rnsign::pkcs11 {
namespace {

// A caller that has the shorter table must not be told of a version with a longer one.
template <CK_BYTE kMajor, CK_BYTE kMinor>
CK_RV GetInfoAs(CK_INFO* info) {
  RNSIGN_CK_TRY(C_GetInfo(info));
  info->cryptokiVersion = {kMajor, kMinor};
  return CKR_OK;
}

// `later` are the calls that follow those of version 2.40.
template <class List, CK_BYTE kMajor, CK_BYTE kMinor>
constexpr List Functions(auto... later) {
  return {{kMajor, kMinor},
          C_Initialize,
          C_Finalize,
          GetInfoAs<kMajor, kMinor>,
          C_GetFunctionList,
          C_GetSlotList,
          C_GetSlotInfo,
          C_GetTokenInfo,
          C_GetMechanismList,
          C_GetMechanismInfo,
          C_InitToken,
          C_InitPIN,
          C_SetPIN,
          C_OpenSession,
          C_CloseSession,
          C_CloseAllSessions,
          C_GetSessionInfo,
          C_GetOperationState,
          C_SetOperationState,
          C_Login,
          C_Logout,
          C_CreateObject,
          C_CopyObject,
          C_DestroyObject,
          C_GetObjectSize,
          C_GetAttributeValue,
          C_SetAttributeValue,
          C_FindObjectsInit,
          C_FindObjects,
          C_FindObjectsFinal,
          C_EncryptInit,
          C_Encrypt,
          C_EncryptUpdate,
          C_EncryptFinal,
          C_DecryptInit,
          C_Decrypt,
          C_DecryptUpdate,
          C_DecryptFinal,
          C_DigestInit,
          C_Digest,
          C_DigestUpdate,
          C_DigestKey,
          C_DigestFinal,
          C_SignInit,
          C_Sign,
          C_SignUpdate,
          C_SignFinal,
          C_SignRecoverInit,
          C_SignRecover,
          C_VerifyInit,
          C_Verify,
          C_VerifyUpdate,
          C_VerifyFinal,
          C_VerifyRecoverInit,
          C_VerifyRecover,
          C_DigestEncryptUpdate,
          C_DecryptDigestUpdate,
          C_SignEncryptUpdate,
          C_DecryptVerifyUpdate,
          C_GenerateKey,
          C_GenerateKeyPair,
          C_WrapKey,
          C_UnwrapKey,
          C_DeriveKey,
          C_SeedRandom,
          C_GenerateRandom,
          C_GetFunctionStatus,
          C_CancelFunction,
          C_WaitForSlotEvent,
          later...};
}

// The standard's pointers to these are not const.
constinit auto functions_2 = Functions<CK_FUNCTION_LIST, 2, 40>();
constinit auto functions_3 = Functions<CK_FUNCTION_LIST_3_0, 3, 0>(
    C_GetInterfaceList, C_GetInterface, C_LoginUser, C_SessionCancel, C_MessageEncryptInit,
    C_EncryptMessage, C_EncryptMessageBegin, C_EncryptMessageNext, C_MessageEncryptFinal,
    C_MessageDecryptInit, C_DecryptMessage, C_DecryptMessageBegin, C_DecryptMessageNext,
    C_MessageDecryptFinal, C_MessageSignInit, C_SignMessage, C_SignMessageBegin, C_SignMessageNext,
    C_MessageSignFinal, C_MessageVerifyInit, C_VerifyMessage, C_VerifyMessageBegin,
    C_VerifyMessageNext, C_MessageVerifyFinal);
constinit char interface_name[] = "PKCS 11";
constinit std::array<CK_INTERFACE, 2> interfaces = {{
    {interface_name, &functions_3, CKF_INTERFACE_FORK_SAFE},
    {interface_name, &functions_2, CKF_INTERFACE_FORK_SAFE},
}};

}  // namespace

extern "C" CK_RV C_GetFunctionList(CK_FUNCTION_LIST** list) {
  if (list == nullptr) return CKR_ARGUMENTS_BAD;
  *list = &functions_2;
  return CKR_OK;
}

extern "C" CK_RV C_GetInterfaceList(CK_INTERFACE* list, CK_ULONG* count) {
  return GiveList(interfaces, list, count);
}

extern "C" CK_RV C_GetInterface(CK_UTF8CHAR* name, CK_VERSION* version, CK_INTERFACE** found,
                                CK_FLAGS flags) {
  if (found == nullptr ||
      (name != nullptr && std::strcmp(reinterpret_cast<char*>(name), interface_name) != 0))
    return CKR_ARGUMENTS_BAD;
  for (CK_INTERFACE& interface : interfaces) {
    // A table starts with its version.
    if ((version != nullptr &&
         std::memcmp(version, interface.pFunctionList, sizeof *version) != 0) ||
        (flags & ~interface.flags) != 0)
      continue;
    *found = &interface;
    return CKR_OK;
  }
  return CKR_ARGUMENTS_BAD;
}

}  // namespace rnsign::pkcs11
