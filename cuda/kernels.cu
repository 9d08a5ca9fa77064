#include "cuda/entry.h"
#include "cuda/method_list.h"

namespace rnsign::cuda {

std::vector<Method> DeviceMethods() { return ListMethods<DeviceEntry>(); }

}  // namespace rnsign::cuda

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900 && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
#error "Build for 90a, not 90: a GPU of that generation is given the kernels that need wgmma."
#endif
