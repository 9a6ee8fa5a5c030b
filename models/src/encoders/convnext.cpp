// ConvNeXt (Liu et al. 2022), with timm's names. Between the blocks, cells are [n, h, w, channels] in float32.

#include <fmt/format.h>

#include "models/internal/layers/dropping.h"
#include "models/internal/layers/layers.h"
#include "mri/models/encoder.h"
#include "mri/models/encoders.h"

namespace mri {
namespace {

at::Tensor as_cells(const at::Tensor& maps) { return maps.permute({0, 2, 3, 1}); }
at::Tensor as_maps(const at::Tensor& cells) { return cells.permute({0, 3, 1, 2}); }

class ConvNextBlock {
 public:
  ConvNextBlock(torch::nn::Module& parent, int64_t width, bool as_convolutions, const Builder& build)
      : gain_(parent.register_parameter("gamma", at::full({width}, 0.1F))),
        depthwise_(build.biased(parent, "conv_dw", {1, width, 7, 1, 3}).conv),
        norm_(Builder::layer_norm(parent, "norm", width)) {
    torch::nn::Module& mlp = Builder::group(parent, "mlp");
    const auto layer = [&](const char* name, int64_t in, int64_t out) {
      auto linear = mlp.register_module(name, std::make_shared<Linear>(in, out, build.generator));
      if (as_convolutions) linear->weight.set_data(linear->weight.detach().view({out, in, 1, 1}));
      return linear;
    };
    expand_ = layer("fc1", width, 4 * width);
    contract_ = layer("fc2", 4 * width, width);
  }

  // What the block adds.
  [[nodiscard]] at::Tensor branch(const at::Tensor& cells, at::ScalarType precision) const {
    const auto cast = [&](const at::Tensor& tensor) { return tensor.to(precision); };
    const at::Tensor mixed =
        at::conv2d(as_maps(cast(cells)), cast(depthwise_->weight), cast(depthwise_->bias), 1, 3, 1, cells.size(3));
    const at::Tensor wide =
        at::gelu(at::linear((*norm_)(as_cells(mixed)), cast(expand_->weight.flatten(1)), cast(expand_->bias)));
    // The gain goes into the weights, which are fewer than the cells.
    return at::linear(wide, cast(gain_.unsqueeze(1) * contract_->weight.flatten(1)), cast(gain_ * contract_->bias));
  }

 private:
  at::Tensor gain_;
  std::shared_ptr<Conv> depthwise_;
  std::shared_ptr<LayerNorm> norm_;
  std::shared_ptr<Linear> expand_, contract_;
};

// Its sizes are the blocks of each stage, the first stage's width, and whether its files shape linear layers as
// convolutions.
class ConvNext : public Encoder {
 public:
  ConvNext(const EncoderShape& own, const Builder& build) {
    Module& stem = Builder::group(*this, "stem");
    Module& stages = Builder::group(*this, "stages");
    for (size_t number = 0; number < 4; ++number) {
      const int64_t width = widths_.emplace_back(own.sizes.at(4) << number);
      Module& parent = Builder::group(stages, std::to_string(number));
      Stage& stage = stages_.emplace_back();
      if (number == 0) {
        stage.shrink = build.biased(stem, "0", {3, width, 4, 4, 0});
        stage.norm = Builder::layer_norm(stem, "1", width);
      } else {
        Module& downsample = Builder::group(parent, "downsample");
        stage.norm = Builder::layer_norm(downsample, "0", width / 2);
        stage.shrink = build.biased(downsample, "1", {width / 2, width, 2, 2, 0});
      }
      Module& blocks = Builder::group(parent, "blocks");
      for (int64_t block = 0; block < own.sizes.at(number); ++block) {
        stage.blocks.emplace_back(Builder::group(blocks, std::to_string(block)), width, own.sizes.at(5) != 0, build);
        block_names_.push_back(fmt::format("stages.{}.blocks.{}", number, block));
      }
    }
    last_norm_ = Builder::layer_norm(Builder::group(*this, "head"), "norm", widths_.back());
  }

  at::Tensor forward(const at::Tensor& slices, const at::Tensor& owners) override {
    return stages(slices, owners).back();
  }
  std::vector<at::Tensor> stages(const at::Tensor& slices, const at::Tensor& owners) override {
    return stages_with_gains(slices, owners, {});
  }

  std::vector<at::Tensor> stages_with_gains(const at::Tensor& slices, const at::Tensor& /*owners*/,
                                            const at::Tensor& gains) override {
    const at::ScalarType precision = slices.scalar_type();
    std::vector<at::Tensor> all;
    size_t number = 0;
    for (const Stage& stage : stages_) {
      const auto shrunk = [&](const at::Tensor& maps) {
        return as_cells(stage.shrink(maps, {.relu = false})).to(at::kFloat);
      };
      at::Tensor cells =
          all.empty() ? (*stage.norm)(shrunk(slices)) : shrunk(as_maps((*stage.norm)(all.back()).to(precision)));
      for (const ConvNextBlock& block : stage.blocks)
        cells = cells + with_gain(block.branch(cells, precision), gains, number++);
      all.push_back(cells);
    }
    // timm normalises the mean of the cells. Each by itself suits a maximum too.
    all.back() = (*last_norm_)(all.back());
    std::ranges::transform(all, all.begin(), as_maps);
    return all;
  }

  [[nodiscard]] std::vector<std::string> blocks() const override { return block_names_; }
  [[nodiscard]] std::vector<int64_t> stage_widths() const override { return widths_; }
  [[nodiscard]] int64_t width() const override { return widths_.back(); }
  [[nodiscard]] std::optional<Cells> cells() const override { return Cells{15.5, 32}; }

 private:
  struct Stage {
    Unit shrink;
    std::shared_ptr<LayerNorm> norm;
    std::vector<ConvNextBlock> blocks;
  };

  std::vector<Stage> stages_;
  std::vector<int64_t> widths_;
  std::vector<std::string> block_names_;
  std::shared_ptr<LayerNorm> last_norm_;
};

}  // namespace

std::vector<EncoderSpec> convnext_encoders() {
  const auto from_timm = [](const std::string& size, const char* tag, const std::vector<int64_t>& sizes) {
    return EncoderSpec{.name = "convnext_" + size,
                       .make = make_encoder<ConvNext>,
                       .sizes = sizes,
                       .rate = 3e-4,
                       .pretrained_rate = 5e-5,
                       .hub_name = fmt::format("timm/convnext_{}.{}", size, tag),
                       .has_batch_norm = false,
                       .has_blocks = true,
                       .least_size = 32};
  };
  return {from_timm("atto", "d2_in1k", {2, 2, 6, 2, 40, 1}),
          from_timm("femto", "d1_in1k", {2, 2, 6, 2, 48, 1}),
          from_timm("pico", "d1_in1k", {2, 2, 6, 2, 64, 1}),
          from_timm("nano", "in12k_ft_in1k", {2, 2, 8, 2, 80, 1}),
          from_timm("tiny", "fb_in22k_ft_in1k", {3, 3, 9, 3, 96, 0}),
          from_timm("small", "fb_in22k_ft_in1k", {3, 3, 27, 3, 96, 0})};
}

}  // namespace mri
