// Collects the rows whose check failed, or never ran, and blanks them before the copy to the host:
// a wrong signature does not even leave the device.
#pragma once

#include <thrust/iterator/counting_iterator.h>
#include <thrust/replace.h>

#include "cuda/layout.h"

namespace rnsign::cuda {

struct WordOfFailedRow {
  RNSIGN_HOST_DEVICE bool operator()(uint32_t word) const {
    return verdicts[word / row_words] != Verdict::kPassed;
  }

  const Verdict* verdicts;
  uint32_t row_words;
};

template <class Policy>
void WithholdFailedRows(const Policy& policy, const Launch& launch, size_t rows, size_t row_words) {
  thrust::replace_if(policy, launch.signatures, launch.signatures + rows * row_words,
                     thrust::counting_iterator<uint32_t>(0),
                     WordOfFailedRow{launch.verdicts, static_cast<uint32_t>(row_words)}, 0U);
}

}  // namespace rnsign::cuda
