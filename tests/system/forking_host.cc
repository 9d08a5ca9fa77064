// forking-host WAY MODULE: forks in ways that Python cannot, and signs in parent and child. It
// prints the signatures of "parent" and "child" in hex, and fails if any later one differs from
// them.
#include <dlfcn.h>
#include <p11-kit/pkcs11.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>

namespace {

using Signature = std::array<CK_BYTE, 256>;

CK_FUNCTION_LIST* module = nullptr;
std::mutex own_lock;

void Require(bool condition) {
  if (!condition) std::abort();
}

CK_SESSION_HANDLE Open() {
  CK_SESSION_HANDLE session = 0;
  Require(module->C_OpenSession(0, CKF_SERIAL_SESSION, nullptr, nullptr, &session) == CKR_OK);
  return session;
}

Signature Sign(CK_SESSION_HANDLE session, std::string message) {
  CK_OBJECT_CLASS kind = CKO_PRIVATE_KEY;
  CK_ATTRIBUTE wanted{CKA_CLASS, &kind, sizeof kind};
  CK_MECHANISM mechanism{CKM_SHA256_RSA_PKCS};
  CK_OBJECT_HANDLE key = 0;
  Signature signature{};
  CK_ULONG found = 0, size = signature.size();
  auto* data = reinterpret_cast<CK_BYTE*>(message.data());
  Require(module->C_FindObjectsInit(session, &wanted, 1) == CKR_OK &&
          module->C_FindObjects(session, &key, 1, &found) == CKR_OK &&
          module->C_FindObjectsFinal(session) == CKR_OK &&
          module->C_SignInit(session, &mechanism, key) == CKR_OK &&
          module->C_Sign(session, data, message.size(), signature.data(), &size) == CKR_OK);
  return signature;
}

// Is inside the module's lock for most of its time.
void Churn(bool takes_own_lock) {
  for (CK_MECHANISM mechanism{CKM_SHA256};;) {
    std::unique_lock lock(own_lock, std::defer_lock);
    if (takes_own_lock) lock.lock();
    for (int i = 0; i < 100; ++i) {
      const CK_SESSION_HANDLE session = Open();
      Require(module->C_DigestInit(session, &mechanism) == CKR_OK);
      Require(module->C_CloseSession(session) == CKR_OK);
    }
    if (takes_own_lock) lock.unlock();
    if (takes_own_lock) usleep(10);
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string way = argv[1];
  // As a library does that is loaded before the module.
  if (way == "initializes-in-handler")
    pthread_atfork(nullptr, nullptr, [] { Require(module->C_Initialize(nullptr) == CKR_OK); });
  if (way == "locks-in-handler")
    pthread_atfork([] { own_lock.lock(); }, [] { own_lock.unlock(); }, [] { own_lock.unlock(); });
  void* get_functions = dlsym(dlopen(argv[2], RTLD_NOW), "C_GetFunctionList");
  Require(reinterpret_cast<CK_C_GetFunctionList>(get_functions)(&module) == CKR_OK);
  Require(module->C_Initialize(nullptr) == CKR_OK);

  const CK_SESSION_HANDLE session = Open();
  const std::array expected = {Sign(session, "parent"), Sign(session, "child")};
  const bool skips_handlers = way == "skips-handlers";
  if (!skips_handlers) std::thread(Churn, way == "locks-in-handler").detach();

  for (int round = 0; round < 100; ++round) {
    const bool is_child = (skips_handlers ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork()) == 0;
    alarm(60);
    for (int i = 0; i < 2; ++i)
      Require(Sign(session, is_child ? "child" : "parent") == expected.at(is_child ? 1 : 0));
    if (is_child) _exit(module->C_Finalize(nullptr) == CKR_OK ? 0 : 1);
    int status = 1;
    Require(wait(&status) > 0 && status == 0);
  }
  for (const Signature& signature : expected) {
    for (const CK_BYTE byte : signature) std::printf("%02x", byte);
    std::puts("");
  }
  std::fflush(stdout);
  _exit(0);
}
