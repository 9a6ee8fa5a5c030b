#include "train/src/step/filler.h"

#include "models/internal/layers/layers.h"

namespace mri {
namespace {

// As much again as there are slices.
Batch with_filler(Batch batch, double contrast) {
  batch.slices = at::cat({batch.slices, contrast * batch.slices});
  batch.owners = at::cat({batch.owners, at::full_like(batch.owners, batch.depths.size(0))});
  if (batch.masks.defined()) batch.masks = at::cat({batch.masks, batch.masks});
  batch.slice_labels = at::cat({batch.slice_labels, batch.slice_labels});
  return batch;
}

}  // namespace

bool ignores_filler(Learner& learner, BatchShape shape, const Hardware& hardware, Log& log) {
  learner.model.train();
  if (has_live_statistics(learner.model)) return false;
  autotune(false);
  const at::NoGradGuard no_grad;
  const Snapshot before(learner.model.buffers());
  shape.slices = 2;
  const auto outputs_with = [&](double contrast) {
    before.restore();
    const Batch batch = with_filler(trial_batch(shape, hardware, 0), contrast);
    const Outputs outputs = learner.model.outputs(batch);
    return std::pair(outputs.logits.slice(0, 0, shape.masks ? shape.slices : shape.slots),
                     learner.loss(outputs, batch));
  };
  // One shape on both sides, so the kernels are the same and the comparison can be tight in any precision.
  const auto [logits, loss] = outputs_with(0.5);
  const auto [other_logits, other_loss] = outputs_with(-2);
  if (is_close(other_logits, logits, 1e-3) && is_close(other_loss, loss, 1e-3)) return true;
  log.warn("Filler changes this model's loss. Going on with the plain path, which takes packs at their true size.");
  return false;
}

}  // namespace mri
