#pragma once

#include "mri/train/predictor.h"
#include "train/src/run/model_file.h"

namespace mri {

class Explainer {
 public:
  /// Unless `out` is empty, that folder gets the heat maps, pictures of the key slices and slices.csv. The models and
  /// `dataset` must outlive this.
  Explainer(const std::vector<SavedModel>& models, const Dataset& dataset, std::filesystem::path out, Log& log);

  /// For a batch of one exam in fp32: one for each target and stack.
  std::vector<Explanation> add(const Batch& batch);
  void finish() const;

 private:
  std::vector<Model*> models_;
  const Dataset& dataset_;
  std::filesystem::path out_;
  std::vector<int64_t> outputs_;  // by target
  std::vector<std::string> names_;
  std::vector<std::string> rows_;  // by exam
};

}  // namespace mri
