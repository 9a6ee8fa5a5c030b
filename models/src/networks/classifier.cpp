#include "mri/models/classifier.h"

#include <ATen/CPUGeneratorImpl.h>

#include <cmath>

#include "models/internal/aggregators/aggregator.h"
#include "models/internal/encoders/registry.h"
#include "models/internal/networks/description.h"
#include "mri/base/error.h"

namespace mri {
namespace {

std::shared_ptr<Encoder> encoder_for(const ModelDescription& description, const BuildOptions& options,
                                     at::Generator& generator) {
  if (description.encoder != "custom")
    return encoders()
        .at(description.encoder)
        .make({description.channels, description.encoder_sizes}, {generator, options.freeze_norm});
  if (!options.custom_encoder)
    throw Error("This model has a custom encoder, so only a program that defines that encoder can use it.");
  // Its layers draw their first weights from libtorch's global generator.
  at::manual_seed(options.seed);
  return options.custom_encoder(static_cast<int>(description.channels));
}

// Each class against the rest: [slots, classes] in and out.
at::Tensor log_odds(const at::Tensor& scores) {
  const at::Tensor place = at::arange(scores.size(1), scores.options());
  return scores - scores.unsqueeze(1).masked_fill(place == place.unsqueeze(1), -INFINITY).logsumexp(2);
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is released
Classifier::Classifier(const ModelOptions& options, int64_t series, std::vector<Target> targets, uint64_t seed)
    : Classifier(describe_classifier(options, series, outputs_for(targets)), build_options(options, seed)) {}

Classifier::Classifier(const ModelDescription& description, const BuildOptions& options)
    : description_(std::make_shared<ModelDescription>(description)), freeze_encoder_(options.freeze_encoder) {
  at::Generator generator = at::detail::createCPUGenerator(options.seed);
  encoder_ = register_module("encoder", encoder_for(description, options, generator));
  const AggregatorShape shape{description.series, encoder_->width(), description.output_count(),
                              description.aggregator_sizes};
  head_ = register_module("head", aggregators().at(description.aggregator).make(shape, generator));
  if (!options.freeze_encoder) return;
  for (const at::Tensor& parameter : encoder_->parameters()) parameter.set_requires_grad(false);
  encoder_->eval();
}

void Classifier::train(bool on) {
  Model::train(on);
  if (freeze_encoder_) encoder_->eval();
}

at::Tensor Classifier::maps_of(const at::Tensor& slices, const at::Tensor& owners) const {
  const InputScaling& own = description_->scaling;
  if (own == batch_scaling) return encoder_->forward(slices, owners);
  return encoder_->forward(
      slices * (batch_scaling.deviation / own.deviation) + (batch_scaling.mean - own.mean) / own.deviation, owners);
}

// In float32, since a sum in bf16 stops growing at 256.
at::Tensor Classifier::pool_within_slices(const at::Tensor& maps) const {
  // Reducing this view hands back a channels-last gradient.
  const at::Tensor pixels = maps.permute({0, 2, 3, 1}).flatten(1, 2).to(at::kFloat);
  return description_->spatial_pooling == "max" ? std::get<0>(pixels.max(1)) : pixels.mean(1);
}

at::Tensor Classifier::encode(const Batch& batch) {
  const at::Tensor& slices = batch.slices;
  if (slices.dim() == 2) return slices;  // LoaderOptions::features
  if (!slices.is_cpu() || encoder_->is_training() || encoder_->mixes_slices())
    return pool_within_slices(maps_of(slices, batch.owners));
  const int64_t piece = slices_a_piece(slices);
  std::vector<at::Tensor> features;
  for (int64_t first = 0; first < slices.size(0); first += piece) {
    features.push_back(pool_within_slices(
        maps_of(slices.slice(0, first, first + piece), batch.owners.slice(0, first, first + piece))));
  }
  return at::cat(features);
}

at::Tensor Classifier::decide(const at::Tensor& features, const Batch& batch) const {
  at::Tensor scores = head_->forward(features, batch);
  if (std::ranges::none_of(description_->outputs, &OutputGroup::exclusive)) return scores;
  std::vector<at::Tensor> logits;
  int64_t first = 0;
  for (const OutputGroup& group : description_->outputs) {
    const at::Tensor own = scores.narrow(1, std::exchange(first, first + group.count), group.count);
    logits.push_back(group.exclusive ? log_odds(own) : own);
  }
  return at::cat(logits, 1);
}

at::Tensor Classifier::forward(const Batch& batch) {
  // Blank slices never reach the encoder, and so never enter BatchNorm's statistics.
  const Batch real = without_blanks(batch);
  return decide(encode(real), real);
}

}  // namespace mri
