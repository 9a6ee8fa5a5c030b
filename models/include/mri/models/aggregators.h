#pragma once

#include <memory>

#include "mri/base/registry.h"

namespace at {
struct Generator;
}

namespace mri {

struct Aggregator;  // mri/models/aggregator.h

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

/// Add to it from a constant at namespace scope, and ModelOptions::pooling takes the name.
Registry<AggregatorSpec>& aggregators();

}  // namespace mri
