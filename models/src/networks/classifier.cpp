#include "mri/models/classifier.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>

#include "models/internal/fusion/side_by_side.h"
#include "models/internal/layers/dropping.h"
#include "models/internal/layers/slice_features.h"
#include "models/internal/networks/focal_pooling.h"
#include "models/internal/networks/output_layer.h"
#include "mri/base/error.h"
#include "mri/models/aggregator.h"
#include "mri/models/encoders.h"
#include "mri/models/pooling.h"

namespace mri {
namespace {

bool is_focal(const ModelDescription& model) { return model.spatial_pooling == "focal"; }

}  // namespace

Classifier::Classifier(const ModelOptions& options, int64_t series, const std::vector<Target>& targets, uint64_t seed)
    : Classifier(describe_classifier(options, series, outputs_for(targets)), build_options(options, seed)) {}

Classifier::Classifier(const ModelDescription& description, const BuildOptions& options)
    : description_(std::make_shared<ModelDescription>(description)),
      freeze_encoder_(options.freeze_encoder),
      dropout_(options.dropout),
      drop_path_(options.drop_path) {
  at::Generator generator = at::detail::createCPUGenerator(options.seed);
  encoder_ = register_module("encoder", make_described_encoder(description, description.channels, options, generator));
  kinds_ = has_layout(description.spatial_pooling) ? layout_ranges(*encoder_, description.pools_centre)
                                                   : std::vector<FeatureRange>{{0, encoder_->width(), Sidedness::none}};
  const AggregatorShape shape{description.series, head_feature_count(), description.score_count(),
                              description.aggregator_sizes};
  head_ = register_module("head", aggregators().at(description.aggregator).make(shape, generator));
  if (is_focal(description)) {
    for (const at::Tensor& kind : focal_kinds(*encoder_, description)) focal_count_ += kind.numel();
    focal_weight_ =
        register_buffer("focal_weight", at::zeros({description.score_count(), description.series * focal_count_}));
  }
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

Classifier::Focus Classifier::Focus::of_slices(int64_t first, int64_t end) const {
  return weights.defined() ? Focus{weights.slice(0, first, end), measures.slice(0, first, end)} : Focus{};
}

Classifier::Focus Classifier::focus(const Batch& batch) const {
  return is_focal(*description_) ? find_focus(batch, *description_) : Focus{};
}

Classifier::Encoding Classifier::encode_slices(const at::Tensor& slices, const at::Tensor& owners,
                                               const at::Tensor& gains, const Focus& focus) const {
  // In a blend, the networks may take adjacent slices where the ridge head does not.
  if (description_->channels == 1 && slices.size(1) == 3)
    return encode_slices(slices.select(1, 1).contiguous().unsqueeze(3).permute({0, 3, 1, 2}), owners, gains, focus);
  const bool layout = has_layout(description_->spatial_pooling);
  const std::vector<at::Tensor> stages =
      layout || gains.defined() ? encoder_->stages_with_gains(rescaled(slices, description_->scaling), owners, gains)
                                : std::vector{maps_of(slices, owners)};
  if (!layout) return {stages.back(), pool_within_slices(stages.back())};
  std::vector<at::Tensor> features;
  for (const FeatureKind& kind : layout_features(stages, slices, description_->pools_centre))
    features.push_back(kind.values);
  if (is_focal(*description_)) features.push_back(focal_features(focus, stages, slices));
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
  const Focus spots = focus(batch);
  if (!slices.is_cpu() || encoder_->is_training() || encoder_->mixes_slices())
    return encode_slices(slices, batch.owners, gains, spots).features;
  const auto encode_piece = [&](int64_t first, int64_t end) {
    return encode_slices(slices.slice(0, first, end), batch.owners.slice(0, first, end), {},
                         spots.of_slices(first, end))
        .features;
  };
  // A program's own encoder need not be safe on several threads.
  const int64_t threads = at::get_num_threads(), for_all = slices_a_piece(slices);
  const bool shares_out = is_built_in_encoder(description_->encoder) && slices.size(0) >= 2 * for_all;
  const int64_t piece = shares_out ? for_all / threads : for_all;
  std::vector<at::Tensor> features((slices.size(0) + piece - 1) / piece);
  const auto job = [&](int64_t one) { features[one] = encode_piece(one * piece, (one + 1) * piece); };
  if (shares_out) side_by_side(std::ssize(features), slices.device(), job);
  for (int64_t one = 0; one < std::ssize(features) && !shares_out; ++one) job(one);
  return at::cat(features);
}

at::Tensor Classifier::scores_of(const at::Tensor& features, const Batch& batch) const {
  const bool focal = focal_weight_.defined();
  at::Tensor scores = head_->forward(focal ? features.slice(1, 0, head_feature_count()) : features, batch);
  if (focal) {
    const at::Tensor sums = sum_by_stack(features.slice(1, head_feature_count()), batch.owners, batch.depths);
    scores = scores + at::linear(sums.reshape({scores.size(0), -1}), focal_weight_);
  }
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
  const auto& features = std::any_cast<const at::Tensor&>(shared);
  Outputs outputs = outputs_from(features, real);
  if (!gives_features) return outputs;
  const at::Tensor own = features.slice(1, 0, head_feature_count()), pooled = head_->pooled(own, real);
  const auto by_stack = [&](auto reduce, const at::Tensor& values) { return reduce(values, real.owners, real.depths); };
  outputs.features =
      at::cat({pooled.defined() ? pooled : at::cat({by_stack(mean_by_stack, own), by_stack(max_by_stack, own)}, 1),
               by_stack(sum_by_stack, features.slice(1, head_feature_count()))},
              1)
          .unflatten(0, {-1, description_->series});
  return outputs;
}

at::Tensor Classifier::forward(const Batch& batch) { return outputs(batch).logits; }

}  // namespace mri
