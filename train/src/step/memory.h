#pragma once

#include "models/internal/networks/description.h"
#include "mri/train/options.h"
#include "train/src/step/learner.h"
#include "train/src/step/trial.h"

namespace mri {

/// Whether a training step of so many slices fits in memory.
using Fits = std::function<bool(int64_t slices)>;

/// A GPU tries the step. A CPU cannot, since running out gets the process killed: there it is worked out from what a
/// forward pass keeps of one and two slices. Either way the learner is left as it was. `reserved_bytes` will be needed
/// for other things.
Fits memory_trial(Learner& learner, const BatchShape& shape, const Hardware& hardware, std::optional<double> limit_gb,
                  int64_t reserved_bytes);

/// Makes sure that the largest step over these exams fits. If not, it lowers the slice budget and raises `accumulate`
/// where the options allow that, and else throws an Error that says what would fit. A budget that it may lower also
/// leaves room for a graph, if one is wanted and the deepest exam allows it.
void fit_steps_in_memory(const std::vector<ExamDepth>& training, const Fits& fits, FitOptions& options, Log& log,
                         bool with_graph = false);

struct Room {
  Hardware hardware;
  std::optional<double> limit_gb;
  int64_t reserved_bytes = 0;
  bool keeps_probabilities = false;
};

/// Model::slices_at_once for predicting and measuring the masks of these exams. Throws an Error that says what would
/// help if none fits. The model is left in evaluation.
int64_t slices_to_evaluate_at_once(Model& model, const ModelDescription& description, const Dataset& dataset,
                                   const std::vector<int>& exams, const PlanOptions& plan, const Room& room);

}  // namespace mri
