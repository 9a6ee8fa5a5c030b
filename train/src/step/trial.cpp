#include "train/src/step/trial.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include "mri/train/target_kinds.h"

namespace mri {

Snapshot::Snapshot(std::vector<at::Tensor> tensors) : tensors_(std::move(tensors)) {
  for (const at::Tensor& tensor : tensors_) copies_.push_back(tensor.clone());
  std::vector<at::Device> devices = {at::kCPU};
  if (!tensors_.empty() && tensors_.front().is_cuda()) devices.push_back(tensors_.front().device());
  for (const at::Device device : devices) {
    const at::Generator& generator = at::globalContext().defaultGenerator(device);
    generators_.emplace_back(generator, generator.get_state());
  }
}

Snapshot::~Snapshot() noexcept(false) {
  try {
    restore();
  } catch (const c10::Error&) {
    // The device has failed. A second exception would abort the process instead of reporting the first.
    if (std::uncaught_exceptions() == 0) throw;
  }
}

void Snapshot::restore() const {
  for (size_t i = 0; i < tensors_.size(); ++i) tensors_[i].copy_(copies_[i]);
  for (auto [generator, state] : generators_) generator.set_state(state);  // NOLINT(performance-for-range-copy)
}

BatchShape trial_shape(const Dataset& dataset, const FitOptions& options) {
  BatchShape shape = shape_for(dataset, options.prepare.size, options.model.adjacent);
  const std::vector<int> train = exams_in(dataset.manifest, Split::train);
  // A trial needs a gradient.
  const auto known = std::ranges::find_if(train, [&](int exam) { return has_any_truth(dataset.manifest.exams[exam]); });
  shape.exam = known != train.end() ? *known : train.at(0);
  return shape;
}

Batch trial_batch(const BatchShape& shape, const Hardware& hardware, uint64_t seed) {
  at::Generator generator = at::detail::createCPUGenerator(seed);
  const int64_t stacks = shape.slots * shape.series;
  const at::Tensor owners = std::get<0>(at::randint(stacks, {shape.slices}, generator, at::kLong).sort());
  const at::Tensor depths = at::bincount(owners, {}, stacks);
  // One picture at many contrasts, since drawing a whole batch on the host would take longer than the step.
  const at::Tensor picture = at::rand({1, shape.size, shape.size, shape.channels}, generator).to(hardware.device) - 0.5;
  const at::Tensor contrasts = at::rand({shape.slices, 1, 1, 1}, generator).to(hardware.device) * 4;
  const at::Tensor pixels = picture * contrasts;
  Batch batch;
  batch.slices = pixels.to(hardware.precision).permute({0, 3, 1, 2});
  if (shape.masks) batch.masks = (pixels.select(3, 0) > 0.5).to(at::kByte);
  batch.owners = owners;
  batch.offsets = depths.cumsum(0) - depths;
  batch.depths = depths;
  batch.weights = at::ones({shape.slots});
  batch.has_mask = at::ones({stacks});
  batch.slice_mm = at::rand({stacks}, generator) + 1;
  batch.pixel_mm2 = at::rand({stacks}, generator) + 1;
  batch.exam_indices = at::full({shape.slots}, shape.exam, at::kLong);
  batch.draws = at::arange(stacks, at::kLong) + static_cast<int64_t>(seed) * stacks;
  for (const BatchField& field : batch_fields) {
    if (field.holds == BatchField::Holds::pixels) continue;
    at::Tensor& tensor = batch.*field.tensor;
    // 0 and 1 suit any target.
    tensor = (tensor.defined() ? tensor : at::rand(field.sizes(shape), generator).round()).to(hardware.device);
  }
  batch.exams.assign(shape.slots, shape.exam);
  batch.real_slices = shape.slices;
  return batch;
}

bool is_close(const at::Tensor& actual, const at::Tensor& expected, double tolerance) {
  const at::Tensor size = expected.norm();
  return ((actual - expected).norm() <= tolerance * size).logical_and(size.isfinite()).item<bool>();
}

}  // namespace mri
