#include "mri/models/classifier.h"

#include <ATen/CPUGeneratorImpl.h>

#include "models/internal/layers/dropping.h"
#include "models/internal/layers/slice_features.h"
#include "models/internal/networks/output_layer.h"
#include "mri/base/error.h"
#include "mri/models/aggregator.h"
#include "mri/models/pooling.h"

namespace mri {

Classifier::Classifier(const ModelOptions& options, int64_t series, const std::vector<Target>& targets, uint64_t seed)
    : Classifier(describe_classifier(options, series, outputs_for(targets)), build_options(options, seed)) {}

Classifier::Classifier(const ModelDescription& description, const BuildOptions& options)
    : description_(std::make_shared<ModelDescription>(description)),
      freeze_encoder_(options.freeze_encoder),
      dropout_(options.dropout),
      drop_path_(options.drop_path) {
  at::Generator generator = at::detail::createCPUGenerator(options.seed);
  encoder_ = register_module("encoder", make_described_encoder(description, description.channels, options, generator));
  kinds_ = description.spatial_pooling == "layout" ? layout_ranges(*encoder_, description.pools_centre)
                                                   : std::vector<FeatureRange>{{0, encoder_->width(), Sidedness::none}};
  const AggregatorShape shape{description.series, feature_count(), description.score_count(),
                              description.aggregator_sizes};
  head_ = register_module("head", aggregators().at(description.aggregator).make(shape, generator));
  if (description.fills_missing_series)
    missing_scores_ = register_buffer("missing_scores", at::zeros({description.series, description.score_count()}));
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

at::Tensor Classifier::pool_within_slices(const at::Tensor& maps) const {
  return pooled_maps(description_->spatial_pooling, maps);
}

Classifier::Encoding Classifier::encode_slices(const at::Tensor& slices, const at::Tensor& owners,
                                               const at::Tensor& gains) const {
  const bool layout = description_->spatial_pooling == "layout";
  const std::vector<at::Tensor> stages =
      layout || gains.defined() ? encoder_->stages_with_gains(rescaled(slices, description_->scaling), owners, gains)
                                : std::vector{maps_of(slices, owners)};
  if (!layout) return {stages.back(), pool_within_slices(stages.back())};
  std::vector<at::Tensor> features;
  for (const FeatureKind& kind : layout_features(stages, slices, description_->pools_centre))
    features.push_back(kind.values);
  return {stages.back(), at::cat(features, 1)};
}

at::Tensor Classifier::encode(const Batch& batch) {
  const at::Tensor& slices = batch.slices;
  if (slices.dim() == 2) return slices;  // LoaderOptions::features
  at::Tensor gains;
  if (drop_path_ > 0 && encoder_->is_training()) {
    const at::TensorOptions numbers = slices.options().dtype(at::kFloat);
    gains = draw_gains(batch, at::linspace(0, drop_path_, std::ssize(encoder_->blocks()), numbers), Dropped::blocks);
  }
  if (!slices.is_cpu() || encoder_->is_training() || encoder_->mixes_slices())
    return encode_slices(slices, batch.owners, gains).features;
  const int64_t piece = slices_a_piece(slices);
  std::vector<at::Tensor> features;
  for (int64_t first = 0; first < slices.size(0); first += piece)
    features.push_back(
        encode_slices(slices.slice(0, first, first + piece), batch.owners.slice(0, first, first + piece), {}).features);
  return at::cat(features);
}

at::Tensor Classifier::scores_of(const at::Tensor& features, const Batch& batch) const {
  at::Tensor scores = head_->forward(features, batch);
  if (!missing_scores_.defined()) return scores;
  return scores + (batch.depths == 0).view({-1, description_->series}).to(at::kFloat).matmul(missing_scores_);
}

Outputs Classifier::outputs_from(const at::Tensor& features, const Batch& batch) const {
  at::Tensor scores = scores_of(features, batch);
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
  at::Tensor features = encode(real);
  if (dropout_ > 0 && is_training())
    features =
        features * draw_gains(real, at::full({features.size(1)}, dropout_, features.options()), Dropped::features);
  return outputs_from(features, real);
}

Outputs Classifier::outputs_sharing(const Batch& batch, std::any& shared) {
  const Batch real = without_blanks(batch);
  if (!shared.has_value()) shared = encode(real);
  return outputs_from(std::any_cast<at::Tensor>(shared), real);
}

at::Tensor Classifier::forward(const Batch& batch) { return outputs(batch).logits; }

}  // namespace mri
