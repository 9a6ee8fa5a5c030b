#pragma once

#include "mri/models/description.h"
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

/// The most slices that fit, up to `limit` and within 3%.
int64_t most_slices_that_fit(int64_t limit, const Fits& fits);

/// What a training step needs for each slice of that shape, by what a forward pass keeps.
double bytes_a_slice(Learner& learner, const BatchShape& shape, const Hardware& hardware);

/// The slices of the largest step over these exams, without blanks.
int64_t largest_step(std::vector<ExamDepth> depths, const Planner& planner);

struct MemoryBudget {
  Hardware hardware;
  std::optional<double> limit_gb;
  int64_t reserved_bytes = 0;
  bool keeps_probabilities = false;

  [[nodiscard]] double free_bytes() const;
};

/// Model::slices_at_once for predicting and measuring the masks of these exams. Throws an Error that says what would
/// help if none fits. The model is left in evaluation.
int64_t slices_to_evaluate_at_once(Model& model, const ModelDescription& description, const Dataset& dataset,
                                   const std::vector<int>& exams, const PlanOptions& plan, const MemoryBudget& budget);

}  // namespace mri
