// The list of GPU engines. `Entry<K>::kFunction` is how the includer makes a kernel launchable.
#pragma once

#include <type_traits>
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

// `OwnCheck` is for a modulus of the power kernel's own size.
template <template <class> class Entry, KeySize kSize, class Power, class OwnCheck>
Program ProgramOf(std::string_view shape) {
  using Key = KeyImage<kSize, Power>;
  using Check = std::conditional_t<Key::kFolds, CheckKernel<Key::kModulusSize>, OwnCheck>;
  using Image = WithCheck<Key, typename Check::Tables>;
  using Constants = WithCheck<typename Power::Constants, typename OwnCheck::Constants>;
  std::optional<Kernel> fold;
  if constexpr (Key::kFolds) fold = KernelOf<Entry, typename Key::Fold>();
  return {.shape = shape,
          .size = kSize,
          .fold = fold,
          .power = KernelOf<Entry, Power>(),
          .finish = KernelOf<Entry, FinishKernel<Key::kModulusSize>>(),
          .check = KernelOf<Entry, Check>(),
          .operand_words = Key::kFolds ? Key::Fold::kSumWords : kWords<kSize>,
          .channels = Power::kChannels,
          .powers_per_block = Power::kPowersPerBlock,
          .rows_per_check_block = Check::kRowsPerBlock,
          .key_group = Power::kKeyGroup,
          .secret_at = offsetof(Key, terms),
          .primes_at = offsetof(Key, primes),
          .fold_tables_at = offsetof(Key, fold_tables),
          .check_tables_at = offsetof(Image, check),
          .image_bytes = sizeof(Image),
          .check_constants_at = offsetof(Constants, check),
          .constants = BuildConstants<Power, OwnCheck>,
          .key_image = BuildKeyImage<kSize, Power, Check>};
}

// Adds one for each key size that runs on this power kernel, from `kGpuKeySizes[kIndex]` on.
template <template <class> class Entry, class Power, class OwnCheck = CheckKernel<Power::kSize>,
          size_t kIndex = 0>
void AddPrograms(std::vector<Program>& programs, std::string_view shape = {}) {
  if constexpr (kIndex < kGpuKeySizes.size()) {
    constexpr KeySize kSize = kGpuKeySizes[kIndex];
    if constexpr (PowerSizeOf(kSize) == Power::kSize)
      programs.push_back(ProgramOf<Entry, kSize, Power, OwnCheck>(shape));
    AddPrograms<Entry, Power, OwnCheck, kIndex + 1>(programs, shape);
  }
}

// For a method with one shape.
template <template <class> class Entry, template <KeySize> class Power>
Method MethodOf(std::string_view name, bool for_latency) {
  Method method{.name = name, .for_latency = for_latency};
  for (const KeySize size : kCommonKeySizes)
    VisitKeySize(size, [&]<KeySize kSize>() { AddPrograms<Entry, Power<kSize>>(method.programs); });
  return method;
}

// Of `kTensorShapes[kIndex]`. Tests on the host shrink its blocks, to save time.
template <template <class> class Entry, size_t kIndex, uint32_t kMostThreads = 1024>
void AddTensorPrograms(std::vector<Program>& programs) {
  constexpr TensorShape kShape = kTensorShapes[kIndex];
  constexpr uint32_t kThreads = std::min(kShape.threads, kMostThreads);
  using Power =
      TensorKernel<kShape.size, kShape.unit, kShape.residence, kThreads, kShape.window_bits>;
  if constexpr (kShape.check == CheckUnit::kTensorCores) {
    AddPrograms<Entry, Power, TensorCheck<kShape.size, Power::kKeyGroup>>(programs, kShape.name);
  } else {
    AddPrograms<Entry, Power>(programs, kShape.name);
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
      AddTensorPrograms<Entry, kIndex, kMostThreads>(programs);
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
