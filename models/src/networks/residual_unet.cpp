// A U-Net on packs. It halves the slices at each level and never strides across them, so it sees whole scans of any
// depth. Its coarser levels reach further across slices instead.

#include <ATen/CPUGeneratorImpl.h>
#include <fmt/format.h>

#include <numeric>

#include "models/internal/fusion/stack_unit.h"
#include "models/internal/layers/neighbours.h"
#include "models/internal/layers/slice_features.h"
#include "models/internal/networks/measurements.h"
#include "models/internal/networks/output_layer.h"
#include "models/src/networks/unet.h"
#include "mri/models/aggregator.h"
#include "mri/models/encoder.h"
#include "mri/models/pooling.h"

namespace mri {
namespace {

// Measurements are few and features many. This keeps the features from learning the training exams by heart.
constexpr double feature_penalty = 0.1;
// On the weights of the measurements, which say much the same. For 100 exams it is a standard normal prior.
constexpr double ridge_penalty = 0.005;

// What a network's layers share.
struct UNetBuilder : Builder {
  bool by_stack;
};

// Convolution, normalisation and ReLU, across slices too if it has a reach.
class UNetLayer {
 public:
  UNetLayer(torch::nn::Module& parent, const std::string& name, const ConvShape& shape, int64_t reach,
            const UNetBuilder& build)
      : reach_(reach) {
    ConvShape own = shape;
    if (reach > 0) own.in *= 3;
    if (build.by_stack) {
      by_stack_.emplace(Builder::group(parent, name), own, build.generator);
    } else {
      by_batch_ = build.normalised(Builder::group(parent, name), "conv", "bn", own);
    }
  }

  at::Tensor operator()(const at::Tensor& maps, const at::Tensor& owners, const at::Tensor& residual = {}) const {
    const at::Tensor input = reach_ > 0 ? between_neighbours(maps, owners, reach_) : maps;
    return by_stack_ ? (*by_stack_)(input, owners, residual) : by_batch_(input, {.residual = residual});
  }

 private:
  std::optional<StackUnit> by_stack_;
  Unit by_batch_;
  int64_t reach_;
};

struct Descent {
  UNetLayer halve, within, across;
};

struct Ascent {
  Unit narrow;
  UNetLayer join;
  std::shared_ptr<Linear> head = {};
};

at::Tensor classify_pixels(const Linear& head, const at::Tensor& maps) {
  // Class by class, which is the layout in which a CPU vectorises the softmax.
  return at::baddbmm(head.bias.unsqueeze(1), head.weight.expand({maps.size(0), -1, -1}), maps.flatten(2).to(at::kFloat))
      .unflatten(2, maps.sizes().slice(2));
}

UNetBuilder builder_for(const ModelDescription& description, const BuildOptions& options, at::Generator& generator) {
  // Beside an encoder, frozen statistics are that encoder's.
  return {{generator, options.freeze_norm && description.encoder == "resunet"}, description.normalises_by_stack};
}

class ResidualUNet : public Model {
 public:
  ResidualUNet(const ModelDescription& description, const BuildOptions& options, at::Generator generator)
      : description_(description),
        stem_(*this, "stem", {description.channels, description.widths.at(0), 3, 1, 1}, description.reach.at(0),
              builder_for(description, options, generator)) {
    const UNetBuilder build = builder_for(description, options, generator);
    add_contracting_half(options, build);
    add_expanding_half(build);
    if (description.outputs.empty()) return;
    const AggregatorShape shape{description.series, widths_.back(), description.score_count(),
                                description.aggregator_sizes};
    head_ = register_module("head", aggregators().at(description.aggregator).make(shape, generator));
    output_layer_ = register_module(OutputLayer::module_name, std::make_shared<OutputLayer>(description));
  }

  at::Tensor forward(const Batch& batch) override { return outputs(batch).logits; }

  Outputs outputs(const Batch& padded) override {
    const Batch batch = without_blanks(padded);
    const bool at_once = is_training() || description_.normalises_by_stack || batch.slices.size(0) <= slices_at_once;
    const SliceResults by_slice = at_once ? run(batch.slices, batch.owners) : run_in_slabs(batch);
    Outputs result{.logits = by_slice.mask_logits.front(), .mask_logits = by_slice.mask_logits};
    if (head_) add_labels(result, by_slice, batch);
    return result;
  }

  // Each level reaches once on the way down and once on the way up.
  [[nodiscard]] int64_t slices_in_view() const override {
    int64_t slices = encoder_ ? encoder_->slices_in_view() : 0;
    for (size_t level = 0; level < widths_.size(); ++level)
      slices += (level == 0 || level + 1 == widths_.size() ? 1 : 2) * reach_at(level);
    return slices;
  }

 private:
  // Each has a row for every slice. The last two are for the head.
  struct SliceResults {
    std::vector<at::Tensor> mask_logits;
    at::Tensor features, counts;
  };

  [[nodiscard]] SliceResults run(const at::Tensor& slices, const at::Tensor& owners) const {
    std::vector<at::Tensor> skipped = contract(slices, owners);
    at::Tensor maps = skipped.back();
    SliceResults by_slice;
    if (head_) by_slice.features = pooled_maps(description_.spatial_pooling, maps);
    for (const Ascent& level : up_) {
      skipped.pop_back();
      // Narrowing before enlarging, and adding where others join, leaves the large maps little work.
      maps = at::upsample_nearest2d(level.narrow(maps, {.relu = false}), skipped.back().sizes().slice(2))
                 .add_(skipped.back());
      maps = level.join(maps, owners, skipped.size() > 1 ? maps : at::Tensor());
      if (level.head && (is_training() || skipped.size() == 1))
        by_slice.mask_logits.insert(by_slice.mask_logits.begin(), classify_pixels(*level.head, maps));
    }
    if (!head_) return by_slice;
    // The amounts are counted from the chosen classes, so no label's gradient bends a mask to suit it.
    const at::Tensor logits = by_slice.mask_logits.front().detach().flatten(2);
    by_slice.counts = (logits.slice(1, 1) == logits.amax(1, /*keepdim=*/true)).to(at::kFloat).sum(2);
    return by_slice;
  }

  [[nodiscard]] SliceResults run_in_slabs(const Batch& batch) const {
    const int64_t slices = batch.slices.size(0), margin = slices_in_view();
    const int64_t step = std::max<int64_t>(1, slices_at_once - 2 * margin);
    SliceResults whole{{at::Tensor()}, {}, {}};
    for (int64_t first = 0; first < slices; first += step) {
      const int64_t from = std::max<int64_t>(0, first - margin), count = std::min(step, slices - first);
      const SliceResults part =
          run(batch.slices.slice(0, from, first + step + margin), batch.owners.slice(0, from, first + step + margin));
      const auto keep = [&](const at::Tensor& own, at::Tensor& all) {
        if (!own.defined()) return;
        std::vector<int64_t> sizes = own.sizes().vec();
        sizes[0] = slices;
        if (!all.defined()) all = at::empty(sizes, own.options());
        all.narrow(0, first, count).copy_(own.narrow(0, first - from, count));
      };
      keep(part.mask_logits.front(), whole.mask_logits.front());
      keep(part.features, whole.features);
      keep(part.counts, whole.counts);
    }
    return whole;
  }

  void add_contracting_half(const BuildOptions& options, const UNetBuilder& build) {
    const std::vector<int>& widths = description_.widths;
    const int64_t channels = description_.channels == 1 ? 1 : 3;
    if (std::shared_ptr<Encoder> encoder = make_described_encoder(description_, channels, options, build.generator))
      encoder_ = register_module("encoder", std::move(encoder));
    widths_ = {widths[0]};
    while (widths_.size() < (encoder_ ? static_cast<size_t>(encoder_->finer_levels()) : widths.size())) {
      Module& own = Builder::group(*this, fmt::format("down{}", widths_.size()));
      const int64_t in = widths_.back(), out = widths.at(widths_.size());
      down_.push_back({{own, "halve", {in, out, 3, 2, 1}, 0, build},
                       {own, "within", {out, out, 3, 1, 1}, 0, build},
                       {own, "across", {out, out, 3, 1, 1}, reach_at(widths_.size()), build}});
      widths_.push_back(out);
    }
    if (!encoder_) return;
    if (description_.channels > 1) {
      // It starts by giving each of the encoder's three channels one series, in turn.
      const at::Tensor series = at::arange(description_.channels), colour = at::arange(3).unsqueeze(1);
      const at::Tensor takes =
          ((series.remainder(3) == colour) | (colour.remainder(description_.channels) == series)).to(at::kFloat);
      series_to_colours_ = register_parameter("series_to_colours", takes / takes.sum(1, /*keepdim=*/true));
    }
    for (const int64_t in : encoder_->stage_widths()) {
      const int64_t out = widths[std::min(widths_.size(), widths.size() - 1)];
      from_encoder_.emplace_back(*this, fmt::format("stage{}", widths_.size()), ConvShape{in, out, 1, 1, 0}, 0, build);
      widths_.push_back(out);
    }
  }

  void add_expanding_half(const UNetBuilder& build) {
    const size_t supervised = std::max<size_t>(2, widths_.size() - 2);
    for (size_t level = widths_.size() - 1; level-- > 0;) {
      Module& own = Builder::group(*this, fmt::format("up{}", level));
      const int64_t width = widths_[level];
      Ascent& ascent =
          up_.emplace_back(build.biased(own, "narrow", {widths_[level + 1], width, 1, 1, 0}),
                           UNetLayer(own, "join", {width, width, 3, 1, 1}, level > 0 ? reach_at(level) : 0, build));
      if (level >= supervised) continue;
      ascent.head =
          own.register_module("head", std::make_shared<Linear>(width, 1 + description_.mask_classes, build.generator));
      // Most of any slice is background, and starting there spares the first epoch learning that.
      ascent.head->bias.detach().slice(0, 1).fill_(-3);
    }
  }

  [[nodiscard]] int64_t reach_at(size_t level) const {
    return description_.reach[std::min(level, description_.reach.size() - 1)];
  }

  // Each level's maps, from the finest.
  [[nodiscard]] std::vector<at::Tensor> contract(const at::Tensor& slices, const at::Tensor& owners) const {
    std::vector<at::Tensor> levels = {stem_(slices, owners)};
    for (const Descent& level : down_) {
      const at::Tensor maps = level.halve(levels.back(), owners);
      levels.push_back(level.across(level.within(maps, owners), owners, maps));
    }
    if (!encoder_) return levels;
    at::Tensor input = rescaled(slices, description_.scaling);
    if (series_to_colours_.defined())
      input = at::linear(input.movedim(1, -1), series_to_colours_.to(input.scalar_type())).movedim(-1, 1);
    auto unit = from_encoder_.begin();
    for (const at::Tensor& maps : encoder_->stages(input, owners))
      levels.push_back((*unit++)(maps.to(slices.scalar_type()).contiguous(at::MemoryFormat::ChannelsLast), owners));
    return levels;
  }

  void add_labels(Outputs& result, const SliceResults& by_slice, const Batch& batch) const {
    const at::Tensor scores = head_->forward(by_slice.features, batch);
    const at::Tensor voxel_ml = (batch.pixel_mm2 * batch.slice_mm / 1000).masked_fill(batch.depths == 0, NAN);
    const at::Tensor ml = sum_by_stack(by_slice.counts, batch.owners, batch.depths) * voxel_ml.unsqueeze(1);
    result.logits = (*output_layer_)(
        scores, at::cat({batch.covariates, measurements_of(ml.unflatten(0, {-1, description_.series}))}, 1));
    result.penalty =
        feature_penalty * scores.square().sum(1) + ridge_penalty * output_layer_->covariate_weight().square().sum();
  }

  ModelDescription description_;
  std::vector<int64_t> widths_;  // by level, with the encoder's
  UNetLayer stem_;
  std::vector<Descent> down_;
  std::shared_ptr<Encoder> encoder_;
  at::Tensor series_to_colours_;
  std::vector<UNetLayer> from_encoder_;
  std::vector<Ascent> up_;
  std::shared_ptr<Aggregator> head_;
  std::shared_ptr<OutputLayer> output_layer_;
};

}  // namespace

ModelDescription with_residual_unet(ModelDescription model, const ModelOptions& options, int64_t classes) {
  model.mask_classes = classes;
  model.widths = options.widths;
  model.reach = options.reach;
  model.members = options.members;
  model.cascade = options.cascade;
  model.normalises_by_stack = options.unet_norm != UNetNorm::batch;
  if (!model.outputs.empty()) model.measurements = measurements_of(at::zeros({1, model.series, classes})).size(1);
  return model;
}

std::shared_ptr<Model> make_residual_unet(const ModelDescription& description, const BuildOptions& options) {
  return std::make_shared<ResidualUNet>(description, options, at::detail::createCPUGenerator(options.seed));
}

}  // namespace mri
