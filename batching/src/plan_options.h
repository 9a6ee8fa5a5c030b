#pragma once

#include "mri/batching/plan.h"
#include "volumes/src/support/option.h"

namespace mri {

inline Options describe(PlanOptions& options) {
  return {
      choice_option("batching", options.batching, {"packed", "bucketed", "padded"}, "How exams share a step"),
      integer_option("batch-size", options.batch_size, {1, 65536}, "Exams a step; for packed, on average"),
      integer_option("slice-budget", options.slice_budget, {1, 1 << 24}, "Slices a pack; default: from --batch-size"),
  };
}

}  // namespace mri
