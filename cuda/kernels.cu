#include "cuda/entry.h"
#include "cuda/method_list.h"

namespace rnsign::cuda {

std::vector<Method> DeviceMethods() { return ListMethods<DeviceEntry>(); }

}  // namespace rnsign::cuda
