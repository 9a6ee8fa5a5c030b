#pragma once

#include <memory>

#include "base/internal/registry.h"

namespace at {
struct Generator;
}

namespace mri {

struct Aggregator;  // models/internal/aggregators/aggregator.h

struct AggregatorShape {
  int64_t series, width, outputs;
  std::vector<int64_t> sizes;  ///< as AggregatorSpec::sizes were when the model was first made
};

struct AggregatorSpec {
  std::string name;  ///< as --pooling takes it
  std::shared_ptr<Aggregator> (*make)(const AggregatorShape&, at::Generator&) = nullptr;
  std::vector<int64_t> sizes = {};
  bool is_linear = false;  ///< its last layer is all that it learns
};

template <class Own>
std::shared_ptr<Aggregator> make_aggregator(const AggregatorShape& shape, at::Generator& generator) {
  return std::make_shared<Own>(shape, generator);
}

Registry<AggregatorSpec>& aggregators();

}  // namespace mri
