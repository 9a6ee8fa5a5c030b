#pragma once

#include "mri/train/predictor.h"
#include "train/src/inference/case_view.h"
#include "train/src/run/model_file.h"

namespace mri {

/// As find_evidence(), for labels and outcomes by their names.
std::vector<Evidence> evidence_for(const std::vector<SavedModel>& models, const Manifest& manifest, const Batch& batch,
                                   const std::vector<std::string>& targets);

class Explainer {
 public:
  /// Unless `out` is empty, that folder gets the heat maps, pictures of the key slices and slices.csv. The models and
  /// `dataset` must outlive this.
  Explainer(const std::vector<SavedModel>& models, const Dataset& dataset, std::filesystem::path out, Log& log);

  /// For a batch of one exam in fp32: one for each target and stack. `view` gets them too.
  std::vector<Explanation> add(const Batch& batch, CaseView& view);
  void finish() const;

 private:
  const std::vector<SavedModel>& models_;
  const Dataset& dataset_;
  std::filesystem::path out_;
  std::vector<std::string> names_;
  std::vector<std::string> rows_;  // by exam
};

}  // namespace mri
