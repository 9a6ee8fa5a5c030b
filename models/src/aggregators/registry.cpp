#include "mri/models/aggregators.h"

namespace mri {

// Each is defined in a file of its own. A linker would drop a file that nothing names.
std::vector<AggregatorSpec> reducing_aggregators(), attention_aggregators(), transformer_aggregators();

Registry<AggregatorSpec>& aggregators() {
  static Registry<AggregatorSpec> all("aggregator",
                                      {reducing_aggregators(), attention_aggregators(), transformer_aggregators()});
  return all;
}

}  // namespace mri
