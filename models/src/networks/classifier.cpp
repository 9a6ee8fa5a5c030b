#include "mri/models/classifier.h"

#include <numeric>

#include <ATen/CPUGeneratorImpl.h>

#include "models/internal/aggregators/aggregator.h"
#include "models/internal/layers/pooling.h"
#include "models/internal/layers/slice_features.h"
#include "models/internal/networks/output_layer.h"
#include "mri/base/error.h"

namespace mri {

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is released
Classifier::Classifier(const ModelOptions& options, int64_t series, std::vector<Target> targets, uint64_t seed)
    : Classifier(describe_classifier(options, series, outputs_for(targets)), build_options(options, seed)) {}

Classifier::Classifier(const ModelDescription& description, const BuildOptions& options)
    : description_(std::make_shared<ModelDescription>(description)), freeze_encoder_(options.freeze_encoder) {
  at::Generator generator = at::detail::createCPUGenerator(options.seed);
  encoder_ = register_module("encoder", make_described_encoder(description, description.channels, options, generator));
  const AggregatorShape shape{description.series, feature_count(), description.score_count(),
                              description.aggregator_sizes};
  head_ = register_module("head", aggregators().at(description.aggregator).make(shape, generator));
  if (!description.slice_outputs.empty()) {
    slice_head_ = register_module(
        "slice_head", std::make_shared<Linear>(shape.width, std::ssize(description.slice_outputs), generator, 0.1));
  }
  output_layer_ = register_module(OutputLayer::module_name, std::make_shared<OutputLayer>(description));
  if (!options.freeze_encoder) return;
  for (const at::Tensor& parameter : encoder_->parameters()) parameter.set_requires_grad(false);
  encoder_->eval();
}

void Classifier::train(bool on) {
  Model::train(on);
  if (freeze_encoder_) encoder_->eval();
}

at::Tensor Classifier::maps_of(const at::Tensor& slices, const at::Tensor& owners) const {
  return encoder_->forward(rescaled(slices, description_->scaling), owners);
}

int64_t Classifier::feature_count() const {
  const std::vector<int64_t> kinds = kinds_of_feature(description_->spatial_pooling, encoder_->width());
  return std::reduce(kinds.begin(), kinds.end());
}

at::Tensor Classifier::pool_within_slices(const at::Tensor& maps) const { return pool_within_slices(maps, {}); }

at::Tensor Classifier::pool_within_slices(const at::Tensor& maps, const at::Tensor& slices) const {
  return slice_features(description_->spatial_pooling, maps, slices);
}

at::Tensor Classifier::encode(const Batch& batch) {
  const at::Tensor& slices = batch.slices;
  if (slices.dim() == 2) return slices;  // LoaderOptions::features
  if (!slices.is_cpu() || encoder_->is_training() || encoder_->mixes_slices())
    return pool_within_slices(maps_of(slices, batch.owners), slices);
  const int64_t piece = slices_a_piece(slices);
  std::vector<at::Tensor> features;
  for (int64_t first = 0; first < slices.size(0); first += piece) {
    const at::Tensor own = slices.slice(0, first, first + piece);
    features.push_back(pool_within_slices(maps_of(own, batch.owners.slice(0, first, first + piece)), own));
  }
  return at::cat(features);
}

Outputs Classifier::outputs_from(const at::Tensor& features, const Batch& batch) const {
  at::Tensor scores = head_->forward(features, batch);
  if (!slice_head_) return {(*output_layer_)(scores, batch.covariates)};
  const at::Tensor slice_logits = (*slice_head_)(features);
  // Over all of an exam's series at once. So what the slices teach reaches the exam even through a frozen encoder.
  const int64_t series = description_->series;
  const at::Tensor highest =
      max_by_stack(slice_logits, batch.owners.div(series, "floor"), batch.depths.view({-1, series}).sum(1));
  for (int64_t label = 0; label < highest.size(1); ++label) {
    if (const int64_t score = description_->slice_outputs[label].adds_to; score >= 0)
      scores = scores + at::constant_pad_nd(highest.narrow(1, label, 1), {score, scores.size(1) - 1 - score});
  }
  return {(*output_layer_)(scores, batch.covariates), slice_logits};
}

at::Tensor Classifier::decide(const at::Tensor& features, const Batch& batch) const {
  return outputs_from(features, batch).logits;
}

Outputs Classifier::outputs(const Batch& batch) {
  // Blank slices never reach the encoder, and so never enter BatchNorm's statistics.
  const Batch real = without_blanks(batch);
  return outputs_from(encode(real), real);
}

at::Tensor Classifier::forward(const Batch& batch) { return outputs(batch).logits; }

}  // namespace mri
