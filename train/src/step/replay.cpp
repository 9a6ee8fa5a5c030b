#include "train/src/step/replay.h"

#include <fmt/format.h>

#include <cmath>

namespace mri {
namespace {

at::Tensor flattened(const std::vector<at::Tensor>& tensors) {
  std::vector<at::Tensor> parts;
  parts.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) parts.push_back(tensor.detach().flatten());
  return at::cat(parts);
}

// Overflow in fp16 is normal at the first scale, but leaves neither gradients nor an update to compare.
void lower_scale_until_finite(Learner& learner, const Batch& batch) {
  const auto scale = learner.optimizer.state().find("loss_scale");
  if (scale == learner.optimizer.state().end()) return;
  for (int tries = 0; tries < 8; ++tries) {
    {
      const Snapshot before(learner.all_tensors());
      learner.add_gradient(batch);
      if (learner.optimizer.sums().norm().isfinite().item<bool>()) return;
    }
    scale->second.div_(16);
  }
}

at::Tensor host_random_state() { return at::globalContext().defaultGenerator(at::kCPU).get_state(); }

}  // namespace

std::unique_ptr<Replay> Replay::checked(Learner& learner, const BatchShape& shape, const Hardware& hardware, Log& log) {
  std::string fault;
  learner.model.train();
  autotune(true);
  const Snapshot before(learner.all_tensors());
  try {
    auto replay = std::make_unique<Replay>();
    replay->input_ = trial_batch(shape, hardware, 0);
    const at::Tensor undrawn = host_random_state();
    replay->add_gradient_ =
        hardware.capture([&learner, self = replay.get()] { self->output_ = learner.add_gradient(self->input_); });
    TORCH_CHECK(hardware.device.is_cpu() || host_random_state().equal(undrawn),
                "the step draws random numbers on the host, which a graph would repeat");
    replay->update_ = hardware.capture([&learner] { learner.update(); });
    before.restore();
    // Another batch and rate than were captured, to show up any value that the capture froze.
    learner.optimizer.set_rate(3);
    fault = replay->compare(learner, trial_batch(shape, hardware, 1), hardware.precision == at::kFloat ? 0.01 : 0.1);
    if (fault.empty()) return replay;
  } catch (const c10::Error& error) {
    fault = is_out_of_memory(error)
                ? "does not fit in memory beside the plain step, which odd packs need; --slice-budget auto makes room"
                : fmt::format("could not be captured ({})", error.what_without_backtrace());
  }
  log.warn(fmt::format("The CUDA graph {}. Going on with the plain path, which is slower.", fault));
  return nullptr;
}

std::string Replay::compare(Learner& learner, const Batch& batch, double tolerance) {
  const auto differs = [](const char* part) { return fmt::format("gives other {} than the plain step", part); };
  lower_scale_until_finite(learner, batch);
  // It holds the random state too, so both sides draw the same dropout.
  const Snapshot start(learner.all_tensors());
  const at::Tensor logits = learner.add_gradient(batch).logits;
  const at::Tensor gradients = learner.optimizer.sums().clone();
  if (!std::isnormal(gradients.norm().item<float>()))
    return "cannot be checked, since a trial step's gradient is 0 or not finite";
  start.restore();
  if (!is_close(add_gradient(batch).logits, logits, tolerance)) return differs("logits");
  if (!is_close(learner.optimizer.sums(), gradients, tolerance)) return differs("gradients");

  // Both updates start from the same gradients: Adam's first step would magnify their rounding to full size.
  const Snapshot summed(learner.all_tensors());
  const at::Tensor weights = flattened(learner.model.parameters());
  learner.update();
  const at::Tensor change = flattened(learner.model.parameters()) - weights;
  summed.restore();
  update();
  return is_close(flattened(learner.model.parameters()) - weights, change, 1e-3) ? "" : differs("weights");
}

bool Replay::takes(const Batch& batch) const {
  return !batch.unpadded.defined() && batch.slices.sizes() == input_.slices.sizes();
}

StepOutput Replay::add_gradient(const Batch& batch) {
  for (const BatchField& field : batch_fields) {
    if (const at::Tensor& own = input_.*field.tensor; own.defined() && own.numel() > 0) own.copy_(batch.*field.tensor);
  }
  add_gradient_();
  return output_;
}

}  // namespace mri
