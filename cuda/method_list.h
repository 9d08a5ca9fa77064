// The list of GPU engines. `Entry<K>::kFunction` is how the includer makes a kernel launchable.
#pragma once

#include "cuda/check_kernel.h"
#include "cuda/engines.h"
#include "cuda/finish_kernel.h"
#include "cuda/jeljeli_kernel.h"
#include "cuda/kawamura_kernel.h"
#include "cuda/key_image.h"
#include "cuda/method.h"
#include "cuda/tensor_kernel.h"

namespace rnsign::cuda {

template <template <class> class Entry, class Body>
Kernel KernelOf() {
  return {Entry<Body>::kFunction, Body::kThreads, Body::kSharedBytes, Body::kArchitectures};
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

// For a method with one shape.
template <template <class> class Entry, template <KeySize> class Power>
Method MethodOf(std::string_view name, bool for_latency) {
  Method method{.name = name, .for_latency = for_latency};
  for (const KeySize size : kRegularKeySizes) {
    method.programs[Index(size)] = {
        VisitKeySize(size, [&]<KeySize kSize>() { return ProgramOf<Entry, Power<kSize>>(); })};
  }
  return method;
}

// A block is as large as the registers allow. It keeps its window tables in shared memory if the
// GPU has enough, which at RSA-2048 takes 210 KB. Above that size none has, and the matrices alone
// just fit the 100 KB of an L4 at RSA-3072, and the 163 KB of an A100 at RSA-4096.
template <template <class> class Entry, KeySize kSize, uint32_t kMostThreads>
std::vector<Program> TensorPrograms() {
  using enum TensorUnit;
  using enum Residence;
  constexpr uint32_t kThreads = std::min(kSize <= KeySize::k2048 ? 384U : 256U, kMostThreads);
  if constexpr (kSize <= KeySize::k2048) {
    return {ProgramOf<Entry, TensorKernel<kSize, kWgmma, kWindowTableToo, kThreads>>(),
            ProgramOf<Entry, TensorKernel<kSize, kMma, kWindowTableToo, kThreads>>(),
            ProgramOf<Entry, TensorKernel<kSize, kMma, kChannelsToo, kThreads>>()};
  } else {
    return {ProgramOf<Entry, TensorKernel<kSize, kWgmma, kChannelsToo, kThreads>>(),
            ProgramOf<Entry, TensorKernel<kSize, kMma, kMatrices, kThreads>>()};
  }
}

// Tests on the host shrink the tensor kernel's blocks, to save time.
template <template <class> class Entry, uint32_t kMostTensorThreads = 1024>
std::vector<Method> ListMethods() {
  Method tensor{.name = kTensorName};
  for (const KeySize size : kRegularKeySizes) {
    tensor.programs[Index(size)] = VisitKeySize(
        size, [&]<KeySize kSize>() { return TensorPrograms<Entry, kSize, kMostTensorThreads>(); });
  }
  return {MethodOf<Entry, JeljeliKernel>(kJeljeliName, /*for_latency=*/true),
          MethodOf<Entry, KawamuraKernel>(kKawamuraName, /*for_latency=*/false), tensor};
}

}  // namespace rnsign::cuda
