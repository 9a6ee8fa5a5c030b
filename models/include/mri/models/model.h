#pragma once

#include <torch/nn/module.h>
#include <any>
#include <limits>

#include "mri/batching/batch.h"

namespace mri {

/// All that a model gives for a batch. Rows of slices are those of without_blanks(batch).
struct Outputs {
  at::Tensor logits;             ///< as Model::forward()
  at::Tensor slice_logits = {};  ///< [slices, slice labels]; undefined without any
  /// [slices, 1 + classes, size, size], and after it any at coarser scales, which only training uses.
  std::vector<at::Tensor> mask_logits = {};
  at::Tensor penalty = {};  ///< [slots], to be added to the loss; may be undefined
  /// In training, those of the networks that these are the mean of. Each has its own loss.
  std::vector<Outputs> members = {};
  /// With Model::gives_features: [slots, series, any], what the head sees of each stack. Not every model has them.
  at::Tensor features = {};
  at::Tensor masks = {};  ///< of a member that saw only windows: those of Batch::masks
};

/// A network from batches to float32 logits. In evaluation, an exam's logits depend on that exam alone.
class Model : public torch::nn::Module {
 public:
  virtual at::Tensor forward(const Batch& batch) = 0;
  virtual Outputs outputs(const Batch& batch) { return {forward(batch)}; }
  /// Likewise in evaluation, for models with one frozen encoder, as a run's folds may have. The first to be called on a
  /// batch leaves its encoding in `shared`.
  virtual Outputs outputs_sharing(const Batch& batch, std::any& /*shared*/) { return outputs(batch); }

  /// How many slices to each side a slice's mask depends on, unless it normalises by stack.
  [[nodiscard]] virtual int64_t slices_in_view() const { return 1; }

  /// In evaluation, a residual U-Net with BatchNorm takes a larger batch in overlapping slabs of so many slices, with
  /// the same result.
  int64_t slices_at_once = std::numeric_limits<int64_t>::max();
  bool gives_features = false;
};

}  // namespace mri
