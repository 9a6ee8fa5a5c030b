#include <ATen/ATen.h>

#include "batching/internal/batch_fields.h"

namespace mri {

Batch without_blanks(Batch batch) {
  const at::Tensor kept = std::exchange(batch.unpadded, {});
  if (!kept.defined()) return batch;
  for (const BatchField& field : batch_fields) {
    at::Tensor& tensor = batch.*field.tensor;
    if (field.rows != BatchField::Rows::slices || !tensor.defined()) continue;
    // Through this view, slices stay channels-last.
    tensor =
        tensor.dim() == 4 ? tensor.movedim(1, -1).index_select(0, kept).movedim(-1, 1) : tensor.index_select(0, kept);
  }
  batch.offsets = batch.depths.cumsum(0) - batch.depths;
  return batch;
}

}  // namespace mri
