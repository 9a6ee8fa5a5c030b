#pragma once

// One pass over some exams, without learning.

#include "train/src/step/hardware.h"

namespace mri {

struct Evaluation {
  Hardware hardware;
  RuntimeOptions runtime;
  PlanOptions plan;
  bool adjacent;
};

/// One exam a batch, in fp32.
Evaluation one_by_one(at::Device device, const FitOptions& options);

/// A few exams a batch, all in this process.
Evaluation by_this_process(Hardware hardware, const FitOptions& options);

/// Shows progress as `activity`. The batches have no blanks.
void for_each_batch(const Dataset& dataset, const std::vector<int>& exams, const Evaluation& evaluation,
                    std::string_view activity, Log& log, const std::function<void(const Batch&)>& visit);

}  // namespace mri
