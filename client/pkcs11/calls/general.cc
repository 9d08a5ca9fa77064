// The calls that start and end the module, and that describe it, its slot and its token.
#include "client/pkcs11/token.h"
#include "core/key_size.h"

namespace rnsign::pkcs11 {
namespace {

constexpr std::string_view kName = "rnsign";
constexpr CK_VERSION kVersion = {RNSIGN_VERSION_MAJOR, RNSIGN_VERSION_MINOR};

// The module uses the system's locks, and cannot use a program's own in their place.
CK_RV CheckArguments(const CK_C_INITIALIZE_ARGS& arguments) {
  const int functions = (arguments.CreateMutex != nullptr) + (arguments.DestroyMutex != nullptr) +
                        (arguments.LockMutex != nullptr) + (arguments.UnlockMutex != nullptr);
  if (arguments.pReserved != nullptr || functions % 4 != 0) return CKR_ARGUMENTS_BAD;
  return functions == 0 || (arguments.flags & CKF_OS_LOCKING_OK) != 0 ? CKR_OK : CKR_CANT_LOCK;
}

}  // namespace

// A child of `fork` may call it again. Its sessions and handles work whether or not it does.
extern "C" CK_RV C_Initialize(void* arguments) {
  if (arguments != nullptr)
    RNSIGN_CK_TRY(CheckArguments(*static_cast<const CK_C_INITIALIZE_ARGS*>(arguments)));
  const LockedToken token;
  if (token->is_initialized && !token->is_inherited) return CKR_CRYPTOKI_ALREADY_INITIALIZED;
  Agent().CloseIdleConnections();
  Agent().ReadEnvironment();
  token->is_initialized = true;
  token->is_inherited = token->is_logged_in = false;
  return CKR_OK;
}

extern "C" CK_RV C_Finalize(void* reserved) {
  if (reserved != nullptr) return CKR_ARGUMENTS_BAD;
  return WithToken([](Token& token) {
    token.sessions.CloseAll();
    token.is_initialized = false;
    Agent().CloseIdleConnections();
    return CKR_OK;
  });
}

extern "C" CK_RV C_GetInfo(CK_INFO* info) {
  RNSIGN_CK_TRY(CheckSlot(kSlot));
  if (info == nullptr) return CKR_ARGUMENTS_BAD;
  *info = {.cryptokiVersion = {3, 0}, .libraryVersion = kVersion};
  GiveText(kName, info->manufacturerID);
  GiveText("rnsign PKCS#11 module", info->libraryDescription);
  return CKR_OK;
}

extern "C" CK_RV C_GetSlotList(CK_BBOOL needs_token, CK_SLOT_ID* slots, CK_ULONG* count) {
  RNSIGN_CK_TRY(CheckSlot(kSlot));
  const bool is_listed = needs_token == CK_FALSE || Agent().WhyAbsent() == nullptr;
  return GiveList({&kSlot, is_listed ? 1U : 0U}, slots, count);
}

// The description is the only place where the module can tell a person what is wrong.
extern "C" CK_RV C_GetSlotInfo(CK_SLOT_ID slot, CK_SLOT_INFO* info) {
  RNSIGN_CK_TRY(CheckSlot(slot));
  if (info == nullptr) return CKR_ARGUMENTS_BAD;
  const char* why_absent = Agent().WhyAbsent();
  *info = {.flags = CKF_REMOVABLE_DEVICE | (why_absent == nullptr ? CKF_TOKEN_PRESENT : 0),
           .firmwareVersion = kVersion};
  GiveText(why_absent == nullptr ? "rnsign agent" : why_absent, info->slotDescription);
  GiveText(kName, info->manufacturerID);
  return CKR_OK;
}

extern "C" CK_RV C_GetTokenInfo(CK_SLOT_ID slot, CK_TOKEN_INFO* info) {
  RNSIGN_CK_TRY(CheckTokenIn(slot));
  if (info == nullptr) return CKR_ARGUMENTS_BAD;
  *info = {
      .flags = CKF_RNG | CKF_WRITE_PROTECTED | CKF_TOKEN_INITIALIZED | CKF_USER_PIN_INITIALIZED,
      .ulMaxSessionCount = SessionTable::kMaxSessions,
      .ulSessionCount = LockedToken()->sessions.size(),
      .ulMaxRwSessionCount = SessionTable::kMaxSessions,
      .ulRwSessionCount = CK_UNAVAILABLE_INFORMATION,
      .ulMaxPinLen = 255,
      .ulMinPinLen = 0,
      .ulTotalPublicMemory = CK_UNAVAILABLE_INFORMATION,
      .ulFreePublicMemory = CK_UNAVAILABLE_INFORMATION,
      .ulTotalPrivateMemory = CK_UNAVAILABLE_INFORMATION,
      .ulFreePrivateMemory = CK_UNAVAILABLE_INFORMATION,
      .firmwareVersion = kVersion};
  // Programs store URIs with these four in them, so they never change.
  GiveText(kName, info->label);
  GiveText(kName, info->manufacturerID);
  GiveText("agent", info->model);
  GiveText("1", info->serialNumber);
  GiveText("", info->utcTime);
  return CKR_OK;
}

extern "C" CK_RV C_GetMechanismList(CK_SLOT_ID slot, CK_MECHANISM_TYPE* types, CK_ULONG* count) {
  RNSIGN_CK_TRY(CheckTokenIn(slot));
  std::array<CK_MECHANISM_TYPE, kMechanisms.size() + kHashes.size()> all{};
  auto* rest = std::ranges::transform(kMechanisms, all.begin(), &Mechanism::type).out;
  std::ranges::transform(kHashes, rest, &HashNames::mechanism);
  return GiveList(all, types, count);
}

extern "C" CK_RV C_GetMechanismInfo(CK_SLOT_ID slot, CK_MECHANISM_TYPE type,
                                    CK_MECHANISM_INFO* info) {
  RNSIGN_CK_TRY(CheckTokenIn(slot));
  if (info == nullptr) return CKR_ARGUMENTS_BAD;
  if (FindHash(type) != nullptr) {
    *info = {.flags = CKF_DIGEST};
  } else if (FindMechanism(type) != nullptr) {
    *info = {.ulMinKeySize = kMinModulusBits, .ulMaxKeySize = kMaxModulusBits, .flags = CKF_SIGN};
  } else {
    return CKR_MECHANISM_INVALID;
  }
  return CKR_OK;
}

}  // namespace rnsign::pkcs11
