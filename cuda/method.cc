#include "cuda/method.h"

#include <algorithm>

#include "cuda/engines.h"

namespace rnsign::cuda {

std::vector<Method> DeviceMethodsIn(const std::vector<std::string>& shapes) {
  std::vector<Method> methods = DeviceMethods();
  std::vector<Program>& chosen = std::ranges::find(methods, kTensorName, &Method::name)->programs;
  std::vector<Program> all = AlternativeTensorPrograms();
  all.insert(all.end(), chosen.begin(), chosen.end());
  for (const Program& named : all) {
    if (std::ranges::count(shapes, named.shape) == 0) continue;
    std::erase_if(chosen, [&](const Program& other) { return other.size == named.size; });
    chosen.push_back(named);
  }
  return methods;
}

}  // namespace rnsign::cuda
