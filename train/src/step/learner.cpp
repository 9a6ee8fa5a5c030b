#include "train/src/step/learner.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "models/internal/files/weights.h"
#include "mri/models/description.h"

namespace mri {
namespace {

const std::string model_prefix = "model.";
const std::string average_prefix = "average.";

// The encoder's layers from the first, and then the rest. What lies between two blocks goes with the earlier one.
std::vector<ParameterGroup> groups_of(Model& model, const LearningOptions& options) {
  const Encoder* encoder = encoder_in(model);
  const std::vector<std::string> blocks =
      encoder != nullptr && options.layer_decay < 1 ? encoder->blocks() : std::vector<std::string>();
  std::vector<ParameterGroup> groups;
  for (int64_t below_last = std::ssize(blocks); below_last >= 0; --below_last)
    groups.push_back({{}, options.encoder_lr.value_or(options.lr.value()) * std::pow(options.layer_decay, below_last)});
  groups.push_back({{}, options.lr.value()});
  size_t layer = 0;
  for (const auto& item : model.named_parameters()) {
    if (layer < blocks.size() && item.key().starts_with("encoder." + blocks[layer] + ".")) ++layer;
    if (item->requires_grad())
      (item.key().starts_with("encoder.") ? groups[layer] : groups.back()).parameters[item.key()] = item.value();
  }
  return groups;
}

NamedTensors statistics_of(const Model& model) {
  NamedTensors statistics;
  for (const auto& item : model.named_buffers()) {
    if (item->scalar_type() == at::kFloat) statistics[item.key()] = item.value();
  }
  return statistics;
}

NamedTensors changing_tensors(const Model& model) {
  NamedTensors tensors = statistics_of(model);
  for (const auto& item : model.named_parameters()) {
    if (item->requires_grad()) tensors[item.key()] = item->detach();
  }
  return tensors;
}

std::vector<at::Tensor> values_of(const NamedTensors& tensors) {
  std::vector<at::Tensor> values;
  values.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) values.push_back(tensor);
  return values;
}

void copy_all(const std::vector<at::Tensor>& to, const std::vector<at::Tensor>& from) {
  if (!to.empty()) at::_foreach_copy_(to, from);
}

}  // namespace

StepOutput StepOutput::of(const Outputs& outputs, const at::Tensor& loss) {
  return {outputs.logits.detach(), loss.detach(),
          outputs.mask_logits.empty() ? at::Tensor() : outputs.mask_logits[0].detach()};
}

Learner::Learner(Model& trained, OutputsLoss summed_loss, const LearningOptions& options, bool scale_loss)
    : model(trained),
      loss(std::move(summed_loss)),
      optimizer(groups_of(model, options),
                {options.weight_decay, options.clip_norm, scale_loss, options.optimizer == Optimizer::muon}),
      decay_(options.ema),
      statistics_(values_of(statistics_of(model))),
      new_statistics_(statistics_, optimizer.sums().options()),
      good_statistics_(statistics_, optimizer.sums().options()),
      averaged_(decay_ > 0 ? changing_tensors(model) : NamedTensors()),
      average_(values_of(averaged_), optimizer.sums().options()),
      latest_(values_of(averaged_), optimizer.sums().options()) {
  copy_all(good_statistics_.views, statistics_);
  copy_all(average_.views, values_of(averaged_));
}

StepOutput Learner::add_gradient(const Batch& batch, const Lap& lap) {
  const Outputs outputs = model.outputs(batch);
  const at::Tensor summed = loss(outputs, batch);
  if (lap) lap("forward");
  optimizer.add_gradient(summed / loss_divisor);
  if (lap) lap("backward");
  return StepOutput::of(outputs, summed);
}

void Learner::share(const AllReduce& all_reduce, int processes) {
  const at::Tensor& sums = optimizer.sums();
  copy_all(new_statistics_.views, statistics_);
  // As changes, so that frozen statistics stay exactly as they are.
  const at::Tensor message = at::cat({sums, new_statistics_.flat - good_statistics_.flat});
  all_reduce(message);
  sums.copy_(message.slice(0, 0, sums.numel()));
  new_statistics_.flat.copy_(good_statistics_.flat + message.slice(0, sums.numel()) / processes);
  copy_all(statistics_, new_statistics_.views);
}

void Learner::update() {
  copy_all(new_statistics_.views, statistics_);
  optimizer.watch(new_statistics_.flat.sum());
  const at::Tensor skipped = optimizer.update();
  good_statistics_.flat.copy_(at::where(optimizer.fault().isnan(), good_statistics_.flat, new_statistics_.flat));
  copy_all(statistics_, good_statistics_.views);
  if (averaged_.empty()) return;
  // A short memory at first, or a brief run would average in little but its first weights.
  const at::Tensor share = (9 / (optimizer.state().at("updates") + 10)).clamp_min(1 - decay_);
  copy_all(latest_.views, values_of(averaged_));
  average_.flat.lerp_(latest_.flat, share * (1 - skipped));
}

void Learner::swap_average() {
  if (averaged_.empty()) return;
  copy_all(latest_.views, values_of(averaged_));
  copy_all(values_of(averaged_), average_.views);
  average_.flat.copy_(latest_.flat);
}

NamedTensors Learner::state() const {
  NamedTensors tensors;
  for (const auto& [name, tensor] : optimizer.state()) tensors["optimizer." + name] = tensor;
  for (const auto& [name, tensor] : state_of(model)) {
    if (!frozen.contains(name)) tensors[model_prefix + name] = tensor;
  }
  auto average = average_.views.begin();
  for (const auto& [name, tensor] : averaged_) tensors[average_prefix + name] = *average++;
  return tensors;
}

void Learner::restore(const NamedTensors& saved) {
  for (const auto& [name, tensor] : state()) {
    if (!saved.contains(name) || saved.at(name).sizes() != tensor.sizes())
      throw Error(fmt::format("The checkpoint is of another model: it has no {} of this shape.", name));
    tensor.copy_(saved.at(name));
  }
  copy_all(good_statistics_.views, statistics_);
}

std::vector<at::Tensor> Learner::all_tensors() const {
  std::vector<at::Tensor> tensors = values_of(state());
  tensors.insert(tensors.end(), {optimizer.sums(), good_statistics_.flat});
  return tensors;
}

NamedTensors as_state(const NamedTensors& weights) { return with_prefix(model_prefix, weights); }

NamedTensors weights_in(const NamedTensors& state) {
  NamedTensors weights = under(model_prefix, state);
  for (const auto& [name, tensor] : under(average_prefix, state)) weights[name] = tensor;
  return weights;
}

}  // namespace mri
