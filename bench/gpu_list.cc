#include <algorithm>
#include <map>

#include "bench/benchmarks.h"
#include "cuda/engines.h"

namespace rnsign::bench {
namespace {

// An error of the device itself leaves open whether the kernels fit it.
Row Listed(std::string_view engine, KeySize size, const Row& shape, const Row& is_default,
           const absl::Status& status) {
  const bool known = status.ok() || absl::IsFailedPrecondition(status);
  return {{"engine", engine},
          {"bits", ModulusBits(size)},
          {"shape", shape},
          {"default", is_default},
          {"fits", known ? Row(status.ok()) : Row()},
          {"reason", status.ok() ? Row() : Row(status.message())}};
}

// Each group has at most one shape of a key size, so one start of the engines tries them all.
std::vector<std::vector<cuda::TensorShape>> ShapeGroups() {
  std::vector<std::vector<cuda::TensorShape>> groups;
  std::map<KeySize, size_t> seen;
  for (const cuda::TensorShape& shape : cuda::TensorShapes()) {
    const size_t group = seen[shape.size]++;
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(shape);
  }
  return groups;
}

}  // namespace

absl::StatusOr<std::vector<Row>> Run(const GpuList& /*list*/) {
  std::vector<Row> rows;
  std::vector<std::string_view> defaults;
  for (const EngineOffer& offer : cuda::OfferEngines({0})) {
    for (const KeySize size : kCommonKeySizes) {
      const auto capacity = offer.CapacityFor(size);
      rows.push_back(Listed(offer.name, size, nullptr, nullptr, capacity.status()));
      if (capacity.ok()) defaults.push_back(capacity->shape);
    }
  }
  std::map<std::string_view, absl::Status> loaded;
  for (const auto& group : ShapeGroups()) {
    std::vector<std::string> names;
    names.reserve(group.size());
    for (const cuda::TensorShape& shape : group) names.emplace_back(shape.name);
    const std::vector<EngineOffer> offers = cuda::OfferEngines({0}, names);
    const EngineOffer& tensor = *std::ranges::find(offers, cuda::kTensorName, &EngineOffer::name);
    for (const cuda::TensorShape& shape : group)
      loaded[shape.name] = tensor.CapacityFor(shape.size).status();
  }
  for (const cuda::TensorShape& shape : cuda::TensorShapes()) {
    rows.push_back(Listed(cuda::kTensorName, shape.size, shape.name,
                          std::ranges::count(defaults, shape.name) > 0, loaded[shape.name]));
  }
  return rows;
}

}  // namespace rnsign::bench
