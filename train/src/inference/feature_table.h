#pragma once

// A table of what the head sees of each exam.

#include "train/src/run/model_file.h"

namespace mri {

/// Throws unless the model has such features, and writing that file would lose nothing.
void check_feature_table(const ModelDescription& model, const std::filesystem::path& out);

class FeatureTable {
 public:
  /// `models` and `dataset` must outlive this.
  FeatureTable(const std::vector<SavedModel>& models, const Dataset& dataset, std::filesystem::path out);

  /// Each model's Outputs::features.
  void add(const Batch& batch, const std::vector<at::Tensor>& features);
  void finish() const;

 private:
  [[nodiscard]] std::string header(int64_t folds, int64_t width) const;

  const std::vector<SavedModel>& models_;
  const Dataset& dataset_;
  std::filesystem::path out_;
  std::vector<std::string> lines_;  // the header, and then by exam
};

}  // namespace mri
