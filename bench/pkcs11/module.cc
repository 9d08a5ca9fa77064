#include "bench/pkcs11/module.h"

#include <dlfcn.h>

#include <array>
#include <vector>

#include "core/hash.h"
#include "core/key_size.h"
#include "core/padding.h"

namespace rnsign::bench {

absl::StatusOr<std::unique_ptr<Module>> Module::Load(const std::filesystem::path& path) {
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW);
  if (library == nullptr) return absl::NotFoundError(dlerror());
  std::unique_ptr<Module> module(new Module(library));
  const auto list = reinterpret_cast<CK_C_GetFunctionList>(module->Symbol("C_GetFunctionList"));
  if (list == nullptr) return Invalid(path.string(), " is not a PKCS#11 module");
  RNSIGN_TRY(Check("C_GetFunctionList", list(&module->functions_)));
  return module;
}

Module::~Module() {
  if (is_initialized_) functions_->C_Finalize(nullptr);
}

absl::Status Module::Check(std::string_view function, CK_RV result) {
  if (result == CKR_OK) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(function, " failed with code 0x", absl::Hex(result)));
}

void* Module::Symbol(const char* name) const { return dlsym(library_, name); }

absl::Status Module::Initialize() {
  CK_C_INITIALIZE_ARGS arguments{.flags = CKF_OS_LOCKING_OK};
  RNSIGN_TRY_PKCS11(*this, C_Initialize, &arguments);
  is_initialized_ = true;
  return absl::OkStatus();
}

absl::StatusOr<CK_SLOT_ID> Module::Slot() const {
  CK_ULONG count = 0;
  RNSIGN_TRY_PKCS11(*this, C_GetSlotList, CK_TRUE, nullptr, &count);
  if (count == 0) return absl::NotFoundError("it has no token");
  std::vector<CK_SLOT_ID> slots(count);
  RNSIGN_TRY_PKCS11(*this, C_GetSlotList, CK_TRUE, slots.data(), &count);
  return slots.front();
}

absl::StatusOr<CK_SESSION_HANDLE> Module::OpenSession(CK_FLAGS flags) const {
  RNSIGN_ASSIGN(const CK_SLOT_ID slot, Slot());
  CK_SESSION_HANDLE session = CK_INVALID_HANDLE;
  RNSIGN_TRY_PKCS11(*this, C_OpenSession, slot, CKF_SERIAL_SESSION | flags, nullptr, nullptr,
                    &session);
  return session;
}

absl::Status Module::LogIn(CK_SESSION_HANDLE session, CK_USER_TYPE user) const {
  RNSIGN_TRY_PKCS11(*this, C_Login, session, user, InputBytes(kPin), kPin.size());
  return absl::OkStatus();
}

absl::StatusOr<CK_OBJECT_HANDLE> Module::FindKey(CK_SESSION_HANDLE session,
                                                 CK_OBJECT_CLASS kind) const {
  std::array<CK_ATTRIBUTE, 2> wanted = {
      {{CKA_CLASS, &kind, sizeof kind}, {CKA_LABEL, InputBytes(kKeyLabel), kKeyLabel.size()}}};
  CK_OBJECT_HANDLE key = CK_INVALID_HANDLE;
  CK_ULONG count = 0;
  RNSIGN_TRY_PKCS11(*this, C_FindObjectsInit, session, wanted.data(), wanted.size());
  RNSIGN_TRY_PKCS11(*this, C_FindObjects, session, &key, 1, &count);
  RNSIGN_TRY_PKCS11(*this, C_FindObjectsFinal, session);
  if (count == 0) return absl::NotFoundError("its token does not have the benchmark's key");
  return key;
}

absl::StatusOr<SignMessage> Module::NewSigner() const {
  RNSIGN_ASSIGN(const CK_SESSION_HANDLE session, OpenSession());
  RNSIGN_ASSIGN(const CK_OBJECT_HANDLE key, FindKey(session, CKO_PRIVATE_KEY));
  return [this, session, key](std::string_view message) -> absl::StatusOr<std::string> {
    // A DigestInfo is what follows the padding, of which there are at least 11 bytes.
    constexpr size_t kPaddingBytes = 11, kDigestInfoBytes = 51;
    std::array<uint8_t, kPaddingBytes + kDigestInfoBytes> encoded{};
    EncodePkcs1(Hash::kSha256, Hasher(Hash::kSha256).Update(AsBytes(message)).Finish(), encoded);
    CK_MECHANISM mechanism{.mechanism = CKM_RSA_PKCS};
    std::array<uint8_t, ModulusBits(KeySize::k2048) / 8> signature{};
    CK_ULONG length = signature.size();
    RNSIGN_TRY_PKCS11(*this, C_SignInit, session, &mechanism, key);
    RNSIGN_TRY_PKCS11(*this, C_Sign, session, &encoded[kPaddingBytes], kDigestInfoBytes,
                      signature.data(), &length);
    return std::string(AsText(signature).substr(0, length));
  };
}

}  // namespace rnsign::bench
