// The list of GPU engines. `Entry<K>::kFunction` is how the includer makes a kernel launchable.
#pragma once

#include "cuda/check_kernel.h"
#include "cuda/engines.h"
#include "cuda/finish_kernel.h"
#include "cuda/jeljeli_kernel.h"
#include "cuda/kawamura_kernel.h"
#include "cuda/key_image.h"
#include "cuda/method.h"

namespace rnsign::cuda {

template <template <class> class Entry, class Body>
Kernel KernelOf() {
  return {Entry<Body>::kFunction, Body::kThreads, Body::kSharedBytes};
}

template <template <class> class Entry, class Power>
Program ProgramOf() {
  return {.power = KernelOf<Entry, Power>(),
          .finish = KernelOf<Entry, FinishKernel<Power::kSize>>(),
          .check = KernelOf<Entry, CheckKernel<Power::kSize>>(),
          .channels = Power::kChannels,
          .powers_per_block = Power::kPowersPerBlock,
          .key_group = Power::kKeyGroup,
          .public_bytes = sizeof(PublicTables<Power::kSize>),
          .constants = BuildConstants<Power>,
          .key_image = BuildKeyImage<Power>};
}

template <template <class> class Entry, template <KeySize> class Power>
Method MethodOf(std::string_view name) {
  return {name,
          {ProgramOf<Entry, Power<KeySize::k1024>>(), ProgramOf<Entry, Power<KeySize::k2048>>(),
           ProgramOf<Entry, Power<KeySize::k3072>>(), ProgramOf<Entry, Power<KeySize::k4096>>()}};
}

template <template <class> class Entry>
std::vector<Method> ListMethods() {
  return {MethodOf<Entry, JeljeliKernel>(kJeljeliName),
          MethodOf<Entry, KawamuraKernel>(kKawamuraName)};
}

}  // namespace rnsign::cuda
