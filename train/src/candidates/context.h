#pragma once

#include "mri/train/candidate.h"
#include "train/src/candidates/candidate_plan.h"
#include "train/src/candidates/features.h"
#include "train/src/run/checkpoint.h"
#include "train/src/run/origin.h"
#include "train/src/step/hardware.h"

namespace mri {

/// What the toolkit's own candidates have of their run. It must outlive them.
struct RunContext {
  const RunPlan& plan;
  const Dataset& dataset;
  const Hardware& hardware;
  const Extensions& extensions;
  std::filesystem::path folder;
  /// cached_features(), once a run.
  std::function<FrozenFeatures(const ModelPlan&)> features = {};
  /// To be called by all processes before a model's first file is written, with the checkpoint that it starts from. Not
  /// sooner, so that a run that cannot start leaves nothing.
  std::function<ModelOrigin(const Dataset& part, const Checkpoint& start)> begin = {};
};

/// `part` has that fold's splits, and must outlive the result.
Fold make_fold(const RunContext& run, const Dataset& part, std::optional<int> number, Log& log);

/// The one candidate that is the run's whole model. It writes each fold's files, and goes on from those that are there.
std::unique_ptr<Candidate> make_candidate(const RunContext& run);

/// [exams, any] on the host, in their order, from what `rows_of` gives for the slots of each batch that `walk` visits.
using BatchVisit = std::function<void(const Batch&)>;
at::Tensor rows_by_exam(const std::vector<int>& exams, const std::function<void(const BatchVisit&)>& walk,
                        const std::function<at::Tensor(const Batch&)>& rows_of);

/// The exams at these places in Fold::train.
std::vector<int> exams_at(const Fold& fold, const at::Tensor& places);

/// [exams, scores] by the model that a description and its weights make.
at::Tensor scores_by(const ModelDescription& model, const NamedTensors& weights, const std::vector<int>& exams,
                     const Fold& fold, at::Device device);

/// Without those of the output layer, as as_member_of_blend() describes the model.
NamedTensors without_output_layer(NamedTensors weights);

}  // namespace mri
