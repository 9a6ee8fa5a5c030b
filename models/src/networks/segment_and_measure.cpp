#include "models/internal/networks/segment_and_measure.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <fmt/format.h>

#include <numeric>

#include "models/internal/layers/layers.h"
#include "models/internal/layers/slice_features.h"
#include "models/internal/networks/mask_features.h"
#include "models/internal/networks/measurements.h"
#include "mri/models/pooling.h"

namespace mri {
namespace {

constexpr int64_t pixels_a_cell = 4, channels_of_place = 5, steps_a_size = 3;

at::Tensor greys_and_places(const Batch& batch, int64_t side) {
  const at::Tensor greys = resized(batch.slices.to(at::kFloat), pixels_a_cell * side).contiguous();
  const at::Tensor across = ((at::arange(side, greys.options()) * 2 + 1) / side - 1).expand({side, side});
  const at::Tensor within =
      at::stack({across, across.t(), across.abs(), across.t().abs()}).expand({greys.size(0), -1, -1, -1});
  const at::Tensor depth = cosines_along_stacks(2, batch.owners, batch.depths).select(1, 1).view({-1, 1, 1, 1});
  return at::cat({at::pixel_unshuffle(greys, pixels_a_cell), within, depth.expand({-1, 1, side, side})}, 1);
}

at::Tensor as_frozen_map(const at::Tensor& maps) {
  constexpr double most_in_half = 6e4;
  return maps.permute({0, 2, 3, 1}).clamp(-most_in_half, most_in_half).to(at::kHalf).contiguous();
}

}  // namespace

SegmentAndMeasure::SegmentAndMeasure(const ModelDescription& description, const BuildOptions& options)
    : description_(description) {
  at::Generator generator = at::detail::createCPUGenerator(options.seed);
  encoder = register_module("encoder", make_described_encoder(description, 1, options, generator));
  for (const at::Tensor& parameter : encoder->parameters()) parameter.set_requires_grad(false);
  encoder->eval();
  const int64_t channels = description.channels, series = description.series, classes = description.mask_classes;
  map_widths_ = {channels * pixels_a_cell * pixels_a_cell + channels_of_place};
  for (const int64_t width : encoder->stage_widths()) map_widths_.push_back(channels * width);
  for (int64_t one = 0; one < description.decoders; ++one)
    decoders.push_back(
        register_module(fmt::format("decoder{}", one),
                        std::make_shared<MaskDecoder>(map_widths_, description.widths, classes, generator)));

  const Classifier::FeatureRange last = layout_ranges(*encoder, description.pools_centre).back();
  layout_width_ = (2 + description.aggregator_sizes.at(1)) * channels * (last.first + last.count);
  const int64_t width = layout_width_ + classes * (1 + shape_measures + place_measures) +
                        count_regions(classes) * std::reduce(map_widths_.begin(), map_widths_.end());
  mean_ = register_buffer("mean", at::zeros({series, width}));
  has_masks_ = register_buffer("has_masks", at::ones({series}));
  size_mean_ = register_buffer("size_mean", at::zeros({sizes_of(mean_.unsqueeze(0)).size(1)}));
  size_gain_ = register_buffer("size_gain", at::ones_like(size_mean_));
  head = register_module("head", std::make_shared<Linear>(series * width + (1 + steps_a_size) * size_mean_.size(0),
                                                          description.score_count(), generator, 0.1));
  output_layer_ = register_module(OutputLayer::module_name, std::make_shared<OutputLayer>(description));
}

SegmentAndMeasure::Encoded SegmentAndMeasure::encode(const Batch& batch) const {
  const int64_t side = (batch.slices.size(2) + pixels_a_cell - 1) / pixels_a_cell;
  const int64_t piece = batch.slices.is_cpu() ? slices_a_piece(batch.slices) : batch.slices.size(0);
  // By stage, then by piece. The last entry is for the features.
  std::vector<std::vector<at::Tensor>> pieces(map_widths_.size());
  for (int64_t first = 0; first < batch.slices.size(0); first += piece) {
    std::vector<std::vector<at::Tensor>> channels(pieces.size());
    for (const at::Tensor& view : batch.slices.slice(0, first, first + piece).split(1, 1)) {
      const at::Tensor slices = view.squeeze(1).contiguous().unsqueeze(3).permute({0, 3, 1, 2});
      const std::vector<at::Tensor> stages =
          encoder->stages(rescaled(slices, description_.scaling), batch.owners.slice(0, first, first + piece));
      for (size_t stage = 0; stage < stages.size(); ++stage)
        channels[stage].push_back(as_frozen_map(resized(stages[stage], std::min(side, stages[stage].size(2)))));
      for (const FeatureKind& kind : layout_features(stages, slices, description_.pools_centre))
        channels.back().push_back(kind.values);
    }
    for (size_t stage = 0; stage < pieces.size(); ++stage) pieces[stage].push_back(at::cat(channels[stage], -1));
  }
  const std::vector<int64_t>& sizes = description_.aggregator_sizes;
  Encoded encoded{{as_frozen_map(greys_and_places(batch, side))},
                  layout_of_stacks(at::cat(pieces.back()), batch, sizes.at(0), sizes.at(1))};
  for (size_t stage = 0; stage + 1 < pieces.size(); ++stage)
    encoded.maps.push_back(at::cat(std::exchange(pieces[stage], {})));
  return encoded;
}

at::Tensor SegmentAndMeasure::mask_logits(const FrozenMaps& maps, const at::Tensor& owners) const {
  at::Tensor sum = decoders.front()->forward(maps, owners);
  for (size_t one = 1; one < decoders.size(); ++one) sum = sum + decoders[one]->forward(maps, owners);
  return sum / std::ssize(decoders);
}

at::Tensor SegmentAndMeasure::stack_features(const Encoded& encoded, const at::Tensor& logits, const Batch& batch,
                                             int64_t size) const {
  return at::cat({encoded.layout, mask_features(logits, encoded.maps, batch, size)}, 1)
      .masked_fill((batch.depths == 0).unsqueeze(1), NAN)
      .unflatten(0, {-1, description_.series});
}

at::Tensor SegmentAndMeasure::centred(const at::Tensor& features) const {
  const at::Tensor all = (features - mean_).nan_to_num(0);
  return at::cat({all.slice(2, 0, layout_width_), all.slice(2, layout_width_) * has_masks_.unsqueeze(1)}, 2);
}

at::Tensor SegmentAndMeasure::sizes_of(const at::Tensor& centred) const {
  const int64_t classes = description_.mask_classes;
  const auto own = [&](const at::Tensor& all) { return all.narrow(-1, layout_width_, classes * (1 + shape_measures)); };
  const at::Tensor filled = own(centred) + own(mean_);
  return at::cat({measurements_of(filled.slice(2, 0, classes).relu()), filled.slice(2, classes).flatten(1)}, 1);
}

void SegmentAndMeasure::set_scaling(const at::Tensor& features, const at::Tensor& has_masks) {
  has_masks_.copy_(has_masks);
  mean_.copy_(features.nanmean(0).nan_to_num(0));
  const auto [deviation, mean] = at::std_mean(sizes_of(centred(features)), 0, /*correction=*/0);
  size_mean_.copy_(mean);
  size_gain_.copy_((deviation > 1e-3 * mean.abs() + 1e-4) / (deviation + 1e-30));
}

at::Tensor SegmentAndMeasure::design_of(const at::Tensor& features) const {
  const at::Tensor own = centred(features);
  // One failed mask must not decide alone.
  const at::Tensor sizes = ((sizes_of(own) - size_mean_) * size_gain_).clamp(-4, 4);
  // With these steps, a class may lie between two others.
  return at::cat({own.flatten(1), sizes, (1.5 * (sizes + 1)).tanh(), (1.5 * sizes).tanh(), (1.5 * (sizes - 1)).tanh()},
                 1);
}

SegmentAndMeasure::Places SegmentAndMeasure::places() const {
  const int64_t classes = description_.mask_classes, series = description_.series, sizes = size_mean_.size(0);
  const at::Tensor stacks = at::arange(mean_.numel()).view_as(mean_);
  const at::Tensor layout = stacks.slice(1, 0, layout_width_)
                                .reshape({series, 2 + description_.aggregator_sizes.at(1), description_.channels, -1});
  const at::Tensor rest = at::arange(mean_.numel(), head->weight.size(1)).view({-1, sizes});
  int64_t first = layout_width_ + classes * (1 + shape_measures);
  const auto next = [&](int64_t count) { return stacks.narrow(1, std::exchange(first, first + count), count); };
  Places all{layout.transpose(1, 2).flatten(0, 1),
             {next(classes * place_measures)},
             rest[0],
             rest.slice(0, 1),
             sizes - series * classes * shape_measures};
  for (const int64_t width : map_widths_) {
    for (int64_t region = 0; region < count_regions(classes); ++region) all.of_masks.push_back(next(width));
  }
  return all;
}

Outputs SegmentAndMeasure::outputs_sharing(const Batch& batch, std::any& shared) {
  const Batch real = without_blanks(batch);
  const int64_t size = real.slices.size(2);
  if (!shared.has_value()) shared = encode(real);
  const auto& encoded = std::any_cast<const Encoded&>(shared);
  const at::Tensor logits = mask_logits(encoded.maps, real.owners);
  const at::Tensor features = stack_features(encoded, logits, real, size);
  return {.logits = (*output_layer_)((*head)(design_of(features)), real.covariates),
          .mask_logits = {resized(logits, size)},
          .features = gives_features ? features.roll(-layout_width_, 2) : at::Tensor()};
}

}  // namespace mri
