// The list of GPU engines. `Entry<K>::kFunction` is how the includer makes a kernel launchable.
#pragma once

#include <utility>

#include "cuda/check_kernel.h"
#include "cuda/engines.h"
#include "cuda/finish_kernel.h"
#include "cuda/jeljeli_kernel.h"
#include "cuda/kawamura_kernel.h"
#include "cuda/key_image.h"
#include "cuda/method.h"
#include "cuda/tensor_check.h"
#include "cuda/tensor_kernel.h"

namespace rnsign::cuda {

template <template <class> class Entry, class Body>
Kernel KernelOf() {
  return {Entry<Body>::kFunction, Body::kThreads, Body::kSharedBytes, Body::kArchitectures};
}

template <template <class> class Entry, class Power, class Check = CheckKernel<Power::kSize>>
Program ProgramOf(std::string_view shape = {}) {
  using Image = WithCheck<KeyImage<Power>, typename Check::Tables>;
  using Constants = WithCheck<typename Power::Constants, typename Check::Constants>;
  return {.shape = shape,
          .size = Power::kSize,
          .power = KernelOf<Entry, Power>(),
          .finish = KernelOf<Entry, FinishKernel<Power::kSize>>(),
          .check = KernelOf<Entry, Check>(),
          .channels = Power::kChannels,
          .powers_per_block = Power::kPowersPerBlock,
          .rows_per_check_block = Check::kRowsPerBlock,
          .key_group = Power::kKeyGroup,
          .secret_at = sizeof(PublicTables<Power::kSize>),
          .check_tables_at = offsetof(Image, check),
          .image_bytes = sizeof(Image),
          .check_constants_at = offsetof(Constants, check),
          .constants = BuildConstants<Power, Check>,
          .key_image = BuildKeyImage<Power, Check>};
}

// For a method with one shape.
template <template <class> class Entry, template <KeySize> class Power>
Method MethodOf(std::string_view name, bool for_latency) {
  Method method{.name = name, .for_latency = for_latency};
  for (const KeySize size : kCommonKeySizes) {
    method.programs.push_back(
        VisitKeySize(size, [&]<KeySize kSize>() { return ProgramOf<Entry, Power<kSize>>(); }));
  }
  return method;
}

// Of `kTensorShapes[kIndex]`. Tests on the host shrink its blocks, to save time.
template <template <class> class Entry, size_t kIndex, uint32_t kMostThreads = 1024>
Program TensorProgram() {
  constexpr TensorShape kShape = kTensorShapes[kIndex];
  constexpr uint32_t kThreads = std::min(kShape.threads, kMostThreads);
  using Power =
      TensorKernel<kShape.size, kShape.unit, kShape.residence, kThreads, kShape.window_bits>;
  if constexpr (kShape.check == CheckUnit::kTensorCores) {
    return ProgramOf<Entry, Power, TensorCheck<kShape.size, Power::kKeyGroup>>(kShape.name);
  } else {
    return ProgramOf<Entry, Power>(kShape.name);
  }
}

// Of the shapes in that role, from `kTensorShapes[kIndex]` on.
template <template <class> class Entry, ShapeRole kRole, uint32_t kMostThreads = 1024,
          size_t kIndex = 0>
std::vector<Program> TensorPrograms(std::vector<Program> programs = {}) {
  if constexpr (kIndex == kTensorShapes.size()) {
    return programs;
  } else {
    if constexpr (kTensorShapes[kIndex].role == kRole)
      programs.push_back(TensorProgram<Entry, kIndex, kMostThreads>());
    return TensorPrograms<Entry, kRole, kMostThreads, kIndex + 1>(std::move(programs));
  }
}

template <template <class> class Entry, uint32_t kMostTensorThreads = 1024>
std::vector<Method> ListMethods() {
  return {MethodOf<Entry, JeljeliKernel>(kJeljeliName, /*for_latency=*/true),
          MethodOf<Entry, KawamuraKernel>(kKawamuraName, /*for_latency=*/false),
          {kTensorName, TensorPrograms<Entry, ShapeRole::kDefault, kMostTensorThreads>()}};
}

}  // namespace rnsign::cuda
