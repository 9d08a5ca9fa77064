// Any PKCS#11 module, used as an application uses it.
#pragma once

#include <p11-kit/pkcs11.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "core/status.h"

namespace rnsign::bench {

// Gives a message's RS256 signature. For one thread.
using SignMessage = std::function<absl::StatusOr<std::string>(std::string_view message)>;

// Uses the first slot that has a token. The library is never unloaded.
class Module {
 public:
  static constexpr std::string_view kPin = "0000", kKeyLabel = "rnsign-bench";

  static absl::StatusOr<std::unique_ptr<Module>> Load(const std::filesystem::path& path);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // Calls the function `name`, which is a member of CK_FUNCTION_LIST.
  template <class Function, class... Arguments>
  absl::Status Call(std::string_view name, Function CK_FUNCTION_LIST::* function,
                    Arguments... arguments) const {
    return Check(name, (functions_->*function)(arguments...));
  }

  // In the module or in a library that it links. Null if there is none.
  void* Symbol(const char* name) const;

  absl::Status Initialize();

  // The rest need `Initialize`.
  absl::StatusOr<CK_SLOT_ID> Slot() const;
  // It lasts as long as this object.
  absl::StatusOr<CK_SESSION_HANDLE> OpenSession(CK_FLAGS flags = 0) const;
  absl::Status LogIn(CK_SESSION_HANDLE session, CK_USER_TYPE user) const;
  absl::StatusOr<CK_OBJECT_HANDLE> FindKey(CK_SESSION_HANDLE session, CK_OBJECT_CLASS kind) const;

  // Signs with the RSA-2048 private key that has `kKeyLabel`, in a new session.
  absl::StatusOr<SignMessage> NewSigner() const;

 private:
  explicit Module(void* library) : library_(library) {}

  static absl::Status Check(std::string_view function, CK_RV result);

  void* library_;
  CK_FUNCTION_LIST* functions_ = nullptr;
  bool is_initialized_ = false;
};

// Returns from the calling function if that function of the module fails.
#define RNSIGN_TRY_PKCS11(module, function, ...) \
  RNSIGN_TRY((module).Call(#function, &CK_FUNCTION_LIST::function, __VA_ARGS__))

// For a module to read: PKCS#11's types have no `const`.
inline CK_BYTE* InputBytes(std::string_view text) {
  return reinterpret_cast<CK_BYTE*>(const_cast<char*>(text.data()));
}

}  // namespace rnsign::bench
