#pragma once

#include "mri/models/classifier.h"
#include "train/src/candidates/context.h"
#include "train/src/candidates/ridge_regression.h"
#include "train/src/targets/covariate_model.h"

namespace mri {

/// A head that is fitted in closed form on a frozen encoder's features.
class Ridge : public Candidate {
 public:
  Ridge(const RunContext& run, const ModelPlan& plan) : run_(run), plan_(plan) {}

  Fitted fit(const Fold& fold) override;
  NamedTensors shared_weights() override;

  /// Whether the side of the slices on which things lie tells any target, so that a horizontal flip would mislead.
  bool sides_tell_targets(const Fold& fold);

 private:
  const Classifier& model();
  /// [exams, inputs]: all that the head's last layer sees of them.
  at::Tensor design_of(const std::vector<int>& exams);

  const RunContext& run_;
  const ModelPlan& plan_;
  std::shared_ptr<Classifier> model_;
  at::Tensor design_;  // by exam of the data set
};

/// One for each kind of feature under each way to pool it. `places` are [series, poolings, features of a slice].
std::vector<RidgeBlock> blocks_of(const at::Tensor& places, const std::vector<Classifier::FeatureRange>& kinds);

struct FittedHead {
  at::Tensor weight, bias;  ///< of a Linear
  at::Tensor held_out;      ///< as RidgeBlend's
  at::Tensor slope, shift;  ///< that took those to scores
};

/// On the fold's training exams. It fits `layer` again beside the head.
FittedHead fit_head(const at::Tensor& design, const std::vector<RidgeBlock>& blocks, const Fold& fold,
                    CovariateModel& layer);

/// Of `exams`, as fit_ridge() takes them.
std::vector<int> patients_of(const Dataset& dataset, const std::vector<int>& exams);

}  // namespace mri
