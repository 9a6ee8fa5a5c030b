#include "models/src/encoders.h"

#include <fmt/format.h>

#include "models/src/layers.h"

namespace mri {
namespace {

using torch::nn::Module;

// Registers layers under a parent, with the settings that a whole network shares.
struct Builder {
  at::Generator& generator;
  bool freeze_norm;

  static Module& group(Module& parent, const std::string& name) {
    return *parent.register_module(name, std::make_shared<Module>());
  }

  Unit biased(Module& parent, const std::string& name, const ConvShape& shape) const {
    return {parent.register_module(name, std::make_shared<Conv>(shape, true, generator))};
  }

  Unit normalised(Module& parent, const std::string& conv, const std::string& norm, const ConvShape& shape) const {
    return {parent.register_module(conv, std::make_shared<Conv>(shape, false, generator)),
            parent.register_module(norm, std::make_shared<BatchNorm>(shape.out, freeze_norm))};
  }
};

class Small : public Encoder {
 public:
  explicit Small(const Builder& build) {
    for (const ConvShape& shape : {ConvShape{1, 8, 5, 2, 2}, {8, 16, 3, 2, 1}, {16, 32, 3, 2, 1}, {32, 64, 3, 2, 1}}) {
      const size_t number = units_.size() + 1;
      units_.push_back(build.normalised(*this, fmt::format("conv{}", number), fmt::format("bn{}", number), shape));
    }
  }

  at::Tensor forward(const at::Tensor& slices) override {
    at::Tensor maps = slices;
    for (const Unit& unit : units_) maps = unit(maps);
    return maps;
  }

  [[nodiscard]] int64_t width() const override { return units_.back().conv->shape.out; }

 private:
  std::vector<Unit> units_;
};

class AlexNet : public Encoder {
 public:
  explicit AlexNet(const Builder& build) {
    Module& features = Builder::group(*this, "features");
    units_ = {build.biased(features, "0", {3, 64, 11, 4, 2}), build.biased(features, "3", {64, 192, 5, 1, 2}),
              build.biased(features, "6", {192, 384, 3, 1, 1}), build.biased(features, "8", {384, 256, 3, 1, 1}),
              build.biased(features, "10", {256, 256, 3, 1, 1})};
  }

  at::Tensor forward(const at::Tensor& slices) override {
    const Activation pooled{.pool = true};
    const at::Tensor early = units_[1](units_[0](slices, pooled), pooled);
    return units_[4](units_[3](units_[2](early)), pooled);
  }

  [[nodiscard]] int64_t width() const override { return 256; }
  [[nodiscard]] int smallest_size() const override { return 63; }

 private:
  std::vector<Unit> units_;
};

class ResNet18 : public Encoder {
 public:
  explicit ResNet18(const Builder& build) : stem_(build.normalised(*this, "conv1", "bn1", {3, 64, 7, 2, 3})) {
    int64_t in = 64;
    for (int stage = 0; stage < 4; ++stage) {
      Module& layer = Builder::group(*this, fmt::format("layer{}", stage + 1));
      const int64_t out = int64_t{64} << stage;
      for (const char* name : {"0", "1"}) {
        Module& parent = Builder::group(layer, name);
        const int64_t stride = in == out ? 1 : 2;
        Block& block = blocks_.emplace_back();
        block.first = build.normalised(parent, "conv1", "bn1", {in, out, 3, stride, 1});
        block.second = build.normalised(parent, "conv2", "bn2", {out, out, 3, 1, 1});
        if (in != out)
          block.shortcut = build.normalised(Builder::group(parent, "downsample"), "0", "1", {in, out, 1, stride, 0});
        in = out;
      }
    }
  }

  at::Tensor forward(const at::Tensor& slices) override {
    at::Tensor maps = stem_(slices, {.pool = true, .pool_padding = 1});
    for (const Block& block : blocks_) {
      const at::Tensor residual = block.shortcut.conv ? block.shortcut(maps, {.relu = false}) : maps;
      maps = block.second(block.first(maps), {.residual = residual});
    }
    return maps;
  }

  [[nodiscard]] int64_t width() const override { return 512; }

 private:
  struct Block {
    Unit first, second, shortcut;
  };

  Unit stem_;
  std::vector<Block> blocks_;
};

}  // namespace

std::shared_ptr<Encoder> make_encoder(const ModelOptions& options, at::Generator& generator) {
  const Builder build{generator, options.freeze_norm};
  if (options.encoder == EncoderKind::small) return std::make_shared<Small>(build);
  if (options.encoder == EncoderKind::alexnet) return std::make_shared<AlexNet>(build);
  return std::make_shared<ResNet18>(build);
}

}  // namespace mri
