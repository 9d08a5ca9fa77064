// Memory from the C library alone, which throws nothing, and calls that cannot be cancelled.
#pragma once

#include <pthread.h>

#include <cstdlib>
#include <memory>

namespace rnsign::pkcs11 {

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};

// Null if memory has run out.
template <class T>
std::unique_ptr<T[], Free> Allocate(size_t count) {
  return std::unique_ptr<T[], Free>(static_cast<T*>(std::calloc(count + 1, sizeof(T))));
}

// Null if memory has run out. `extra` more bytes follow the object.
template <class T>
T* Create(size_t extra = 0) {
  void* memory = std::malloc(sizeof(T) + extra);
  return memory == nullptr ? nullptr : new (memory) T();
}

template <class T>
void Destroy(T* object) {
  object->~T();
  std::free(object);
}

// A thread that was cancelled in a system call would leave its lock held or its socket open. While
// this lives, a cancellation waits.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uncancellable(const Uncancellable&) = delete;
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace rnsign::pkcs11
