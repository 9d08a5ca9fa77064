#include "cuda/entry.h"
#include "cuda/method_list.h"

namespace rnsign::cuda {

std::vector<Program> AlternativeTensorPrograms() {
  return TensorPrograms<DeviceEntry, ShapeRole::kAlternative>();
}

}  // namespace rnsign::cuda
