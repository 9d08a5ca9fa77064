#include "cuda/tensor_shapes.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <ranges>

#include "core/text.h"

namespace rnsign::cuda {

absl::Status CheckTensorShapes(const std::vector<std::string>& names) {
  std::array<const TensorShape*, kKeySizeCount> chosen{};
  for (const std::string& name : names) {
    const auto* shape = std::ranges::find(kTensorShapes, name, &TensorShape::name);
    if (shape == kTensorShapes.end()) {
      const auto known = std::views::transform(kTensorShapes, &TensorShape::name);
      return Invalid("there is no tensor shape ", Quote(name), "; choose from ",
                     absl::StrJoin(known.begin(), known.end(), ", "));
    }
    if (const TensorShape* other = std::exchange(chosen.at(Index(shape->size)), shape)) {
      return Invalid("the tensor shapes ", other->name, " and ", shape->name, " are both for RSA-",
                     ModulusBits(shape->size), "; name one for each key size");
    }
  }
  return absl::OkStatus();
}

}  // namespace rnsign::cuda
