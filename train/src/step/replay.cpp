#include "train/src/step/replay.h"

#include <fmt/format.h>

namespace mri {
namespace {

at::Tensor flattened(const std::vector<at::Tensor>& tensors) {
  std::vector<at::Tensor> parts;
  parts.reserve(tensors.size());
  // Overflow in fp16 is normal at the first scale, and must be the same on both sides.
  for (const at::Tensor& tensor : tensors)
    parts.push_back(tensor.detach().flatten().to(at::kFloat).nan_to_num(0, 0, 0));
  return at::cat(parts);
}

bool close(const at::Tensor& ours, const at::Tensor& expected, double tolerance) {
  return ((ours - expected).norm() <= tolerance * expected.norm()).item<bool>();
}

}  // namespace

std::unique_ptr<Replay> Replay::checked(Learner& learner, const BatchShape& shape, const Hardware& hardware,
                                        const Capture& capture, Log& log) {
  std::string fault;
  learner.model.train();
  autotune(true);
  const Snapshot before(learner.all_tensors());
  try {
    auto replay = std::make_unique<Replay>();
    replay->input_ = trial_batch(shape, hardware, 0);
    replay->add_gradient_ =
        capture([&learner, self = replay.get()] { self->output_ = learner.add_gradient(self->input_); });
    replay->update_ = capture([&learner] { learner.update(); });
    before.restore();
    // Another batch and rate than were captured, to show up any value that the capture froze.
    learner.optimizer.set_rate(3);
    const std::string part =
        replay->compare(learner, trial_batch(shape, hardware, 1), hardware.precision == at::kFloat ? 0.01 : 0.1);
    if (part.empty()) return replay;
    fault = fmt::format("gives other {} than the plain step", part);
  } catch (const c10::OutOfMemoryError&) {
    fault = "does not fit in memory beside the plain step, which odd packs need";
  } catch (const c10::Error& error) {
    fault = fmt::format("could not be captured ({})", error.what_without_backtrace());
  }
  log.warn(fmt::format("The CUDA graph {}. Going on with the plain path, which is slower.", fault));
  return nullptr;
}

std::string Replay::compare(Learner& learner, const Batch& batch, double tolerance) {
  const Snapshot start(learner.all_tensors());
  const at::Tensor logits = learner.add_gradient(batch).logits;
  const at::Tensor gradients = flattened({learner.optimizer.sums()});
  start.restore();
  if (!close(add_gradient(batch).logits, logits, tolerance)) return "logits";
  if (!close(flattened({learner.optimizer.sums()}), gradients, tolerance)) return "gradients";

  // Both updates start from the same gradients: Adam's first step would magnify their rounding to full size.
  const Snapshot summed(learner.all_tensors());
  const at::Tensor weights = flattened(learner.model.parameters());
  learner.update();
  const at::Tensor change = flattened(learner.model.parameters()) - weights;
  summed.restore();
  update();
  return close(flattened(learner.model.parameters()) - weights, change, 1e-3) ? "" : "weights";
}

bool Replay::takes(const Batch& batch) const {
  return !batch.unpadded.defined() && batch.slices.sizes() == input_.slices.sizes();
}

StepOutput Replay::add_gradient(const Batch& batch) {
  for (at::Tensor Batch::* field : {&Batch::slices, &Batch::owners, &Batch::offsets, &Batch::depths, &Batch::labels,
                                    &Batch::weights, &Batch::masks}) {
    if ((input_.*field).defined()) (input_.*field).copy_(batch.*field);
  }
  add_gradient_();
  return output_;
}

}  // namespace mri
