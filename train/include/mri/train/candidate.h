#pragma once

// A candidate is one way to get from exams to scores, such as a ridge head or a network. A blend weighs any number.

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <memory>

#include "mri/batching/batch.h"
#include "mri/models/description.h"
#include "mri/train/fit.h"

namespace mri {

/// What one model of a run may learn from.
struct Fold {
  const Dataset& dataset;     ///< with this fold's splits. The targets of `valid` and `test` must not be looked at.
  std::optional<int> number;  ///< nothing in a run without folds
  std::vector<int> train;     ///< indices into the dataset, in order
  /// In a blend: parts of the training patients, each as int64 places in `train`, on which the candidates are weighed.
  std::vector<at::Tensor> withheld;
  /// [train, scores] float64, on the host: which way and how far each score should move. It serves every kind of
  /// target, leaves out what covariates explain, and is NaN where nothing is known.
  std::function<at::Tensor()> targets;
  /// [exams, any] on the host, from the [slots, any] that a function gives for each batch of those exams.
  std::function<at::Tensor(const std::vector<int>& exams, const std::function<at::Tensor(const Batch&)>&)> map_exams;
  Log& log;
  /// In a blend: whether scores, as Fitted::held_out but for only some parts, add to those of the candidates before. A
  /// dear candidate asks after a trial.
  std::function<bool(const at::Tensor& held_out)> adds = {};
};

struct Fitted {
  /// By their names in the candidate's model, but for Candidate::shared_weights().
  std::map<std::string, at::Tensor> weights;
  /// [train, scores]: each withheld part's scores by a fit without that part, on any scale. Other rows are NaN.
  at::Tensor held_out = {};
  /// [validation exams, scores], if they are at hand. Otherwise the model is run.
  at::Tensor validation = {};
  /// It stopped after its trial, and gets no weight. Its model must still load, and `held_out` may lack parts.
  bool dropped = false;

  /// Only a candidate that is a run's whole model gives the rest: its outputs for each validation exam, its epochs,
  /// and what it is made of.
  std::map<int, std::vector<double>> outputs = {};
  ModelResult epochs = {};
  std::vector<CandidateResult> candidates = {};
};

/// One serves all folds of a run, so it may keep what no target shaped. Every process of a group fits it alike.
class Candidate {
 public:
  virtual ~Candidate() = default;

  virtual Fitted fit(const Fold& fold) = 0;
  /// Those that are the same in every fold, which the run stores once.
  virtual std::map<std::string, at::Tensor> shared_weights() { return {}; }
  /// Once the run has saved the fold's weights, any files for resuming it can go.
  virtual void clean_up(const Fold& /*fold*/) {}
};

struct CandidateSpec {
  std::string name;
  /// Each gets a description with the channels and series of the batches, and the count of scores.
  std::unique_ptr<Candidate> (*make)(const ModelDescription&) = nullptr;
  /// Its forward() gives [slots, scores]. A program that predicts must register it too.
  std::shared_ptr<Model> (*make_model)(const ModelDescription&) = nullptr;
};

/// It then joins every new blend. Returns true, so that a constant at namespace scope can make the call.
bool register_candidate(const CandidateSpec& spec);

}  // namespace mri
