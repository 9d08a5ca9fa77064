// Ownership of libcrypto's objects.
#pragma once

#include <openssl/evp.h>

#include <memory>

namespace rnsign {

template <auto kFree>
struct FreeWith {
  template <class T>
  void operator()(T* object) const {
    kFree(object);
  }
};

template <class T, auto kFree>
using Owned = std::unique_ptr<T, FreeWith<kFree>>;

using EvpKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using EvpKeyContext = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;

// Gives what `write` puts into a BIO, whose own copy is wiped.
template <class Text, class Write>
Text WrittenBy(Write write) {
  const Owned<BIO, BIO_free> memory(BIO_new(BIO_s_secmem()));
  write(memory.get());
  char* text = nullptr;
  const auto length = BIO_get_mem_data(memory.get(), &text);
  return Text(text, text + length);
}

}  // namespace rnsign
