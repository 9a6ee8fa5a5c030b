#pragma once

// For a run with slice labels: a table with each slice's score for each of them.

#include "mri/batching/batch.h"
#include "mri/models/description.h"
#include "mri/volumes/dataset.h"

namespace mri {

/// Throws unless the model has slice labels, and writing that file would lose nothing.
void check_slice_scores(const ModelDescription& model, const std::filesystem::path& out);

class SliceScores {
 public:
  /// `dataset` must outlive this.
  SliceScores(const ModelDescription& model, const Dataset& dataset, std::filesystem::path out);

  /// `logits` are [models, slices, slice labels].
  void add(const Batch& batch, const at::Tensor& logits);
  void finish() const;

 private:
  const Dataset& dataset_;
  std::filesystem::path out_;
  std::vector<std::string> lines_;  // the header, and then by exam
};

}  // namespace mri
