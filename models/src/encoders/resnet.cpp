#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "models/internal/layers/dropping.h"
#include "models/internal/layers/layers.h"
#include "models/internal/layers/neighbours.h"
#include "mri/models/encoder.h"
#include "mri/models/encoders.h"

namespace mri {
namespace {

struct Layout {
  std::array<int64_t, 4> blocks;
  int64_t width;  // of the first stage
  bool bottleneck;
  bool volumetric;
};

class ResNet : public Encoder {
 public:
  ResNet(const Layout& layout, const Builder& build)
      : volumetric_(layout.volumetric),
        stem_(build.normalised(*this, "conv1", "bn1", {3, layout.width, 7, 2, 3})),
        width_(layout.width),
        early_blocks_(layout.blocks[0] + layout.blocks[1]) {
    for (int stage = 0; stage < 4; ++stage) {
      Module& layer = Builder::group(*this, fmt::format("layer{}", stage + 1));
      for (int number = 0; number < layout.blocks.at(stage); ++number) {
        add_block(Builder::group(layer, std::to_string(number)), layout.width << stage,
                  stage > 0 && number == 0 ? 2 : 1, layout.bottleneck, build);
        block_names_.push_back(fmt::format("layer{}.{}", stage + 1, number));
      }
      stage_ends_.push_back(blocks_.size());
      stage_widths_.push_back(width_);
    }
  }

  at::Tensor forward(const at::Tensor& slices, const at::Tensor& owners) override {
    const std::span early = std::span(blocks_).first(early_blocks_);
    const auto begin = [&](const at::Tensor& part) {
      return through(early, stem_(input_for(part, owners), {.pool = true, .pool_padding = 1}), owners);
    };
    // The early maps are large and their weights small, so a CPU gains by taking a few slices through them at a time.
    if (!slices.is_cpu() || volumetric_ || stem_.norm->is_live() || slices.size(0) <= slices_a_piece(slices))
      return through(std::span(blocks_).subspan(early_blocks_), begin(slices), owners);
    std::vector<at::Tensor> pieces = slices.split(slices_a_piece(slices));
    std::ranges::transform(pieces, pieces.begin(), begin);
    return through(std::span(blocks_).subspan(early_blocks_), at::cat(pieces), owners);
  }

  std::vector<at::Tensor> stages(const at::Tensor& slices, const at::Tensor& owners) override {
    return stages_with_gains(slices, owners, {});
  }

  std::vector<at::Tensor> stages_with_gains(const at::Tensor& slices, const at::Tensor& owners,
                                            const at::Tensor& gains) override {
    std::vector<at::Tensor> all;
    at::Tensor maps = stem_(input_for(slices, owners), {.pool = true, .pool_padding = 1});
    size_t first = 0;
    for (const size_t end : stage_ends_) {
      all.push_back(maps = through(std::span(blocks_).subspan(first, end - first), maps, owners, gains));
      first = end;
    }
    return all;
  }

  [[nodiscard]] std::vector<int64_t> stage_widths() const override { return stage_widths_; }
  [[nodiscard]] std::vector<std::string> blocks() const override { return block_names_; }
  [[nodiscard]] int64_t width() const override { return width_; }
  [[nodiscard]] bool mixes_slices() const override { return volumetric_; }
  // Its stem is one layer, and each block has two.
  [[nodiscard]] int64_t slices_in_view() const override { return volumetric_ ? 1 + 2 * std::ssize(blocks_) : 0; }
  [[nodiscard]] std::optional<Cells> cells() const override { return Cells{0, 32}; }

 private:
  struct Block {
    std::vector<Unit> units;
    Unit shortcut;
  };

  [[nodiscard]] at::Tensor input_for(const at::Tensor& maps, const at::Tensor& owners) const {
    return volumetric_ ? between_neighbours(maps, owners, 1) : maps;
  }

  [[nodiscard]] at::Tensor through(std::span<const Block> blocks, at::Tensor maps, const at::Tensor& owners,
                                   const at::Tensor& gains = {}) const {
    for (const Block& block : blocks) {
      const at::Tensor residual = block.shortcut.conv ? block.shortcut(maps, {.relu = false}) : maps;
      for (const Unit& unit : std::span(block.units).first(block.units.size() - 1))
        maps = unit(input_for(maps, owners));
      const Unit& last = block.units.back();
      const at::Tensor input = input_for(maps, owners);
      maps = gains.defined()
                 ? (residual + with_gain(last(input, {.relu = false}), gains, &block - blocks_.data())).relu()
                 : last(input, {.residual = residual});
    }
    return maps;
  }

  void add_block(Module& parent, int64_t inner, int64_t stride, bool bottleneck, const Builder& build) {
    const int64_t deep = volumetric_ ? 3 : 1;
    std::vector<ConvShape> shapes = {{deep * width_, inner, 3, stride, 1}, {deep * inner, inner, 3, 1, 1}};
    if (bottleneck) shapes = {{width_, inner, 1, 1, 0}, {inner, inner, 3, stride, 1}, {inner, 4 * inner, 1, 1, 0}};
    Block& block = blocks_.emplace_back();
    for (const ConvShape& shape : shapes) {
      const size_t number = block.units.size() + 1;
      block.units.push_back(
          build.normalised(parent, fmt::format("conv{}", number), fmt::format("bn{}", number), shape));
    }
    const int64_t out = shapes.back().out;
    if (out != width_)
      block.shortcut = build.normalised(Builder::group(parent, "downsample"), "0", "1", {width_, out, 1, stride, 0});
    width_ = out;
  }

  bool volumetric_;
  Unit stem_;
  int64_t width_;
  size_t early_blocks_;  // of the first two stages
  std::vector<Block> blocks_;
  std::vector<std::string> block_names_;
  std::vector<size_t> stage_ends_;
  std::vector<int64_t> stage_widths_;
};

// Its sizes are the blocks of each stage, and then the first stage's width.
template <bool Bottleneck, bool Volumetric>
std::shared_ptr<Encoder> make_resnet(const EncoderShape& own, const Initialisation& start) {
  const std::vector<int64_t>& sizes = own.sizes;
  return std::make_shared<ResNet>(
      Layout{{sizes.at(0), sizes.at(1), sizes.at(2), sizes.at(3)}, sizes.at(4), Bottleneck, Volumetric}, start);
}

}  // namespace

std::vector<EncoderSpec> resnet_encoders() {
  const auto from_timm = [](const std::string& name, auto make, const std::vector<int64_t>& sizes) {
    return EncoderSpec{.name = name,
                       .make = make,
                       .sizes = sizes,
                       .rate = 3e-4,
                       .pretrained_rate = 1e-4,
                       .hub_name = "timm/" + name + ".a1_in1k",
                       .has_blocks = true};
  };
  return {from_timm("resnet18", make_resnet<false, false>, {2, 2, 2, 2, 64}),
          from_timm("resnet34", make_resnet<false, false>, {3, 4, 6, 3, 64}),
          from_timm("resnet50", make_resnet<true, false>, {3, 4, 6, 3, 64}),
          {.name = "resnet3d",
           .make = make_resnet<false, true>,
           .sizes = {1, 1, 1, 1, 32},
           .rate = 1e-3,
           .mixes_slices = true,
           .has_blocks = true}};
}

}  // namespace mri
