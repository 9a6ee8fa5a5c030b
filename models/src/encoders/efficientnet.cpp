// EfficientNet (Tan and Le 2019) and its second version (2021), with timm's names.

#include <fmt/format.h>

#include "models/internal/layers/dropping.h"
#include "models/internal/layers/layers.h"
#include "mri/models/encoder.h"
#include "mri/models/encoders.h"

namespace mri {
namespace {

// A convolution and its BatchNorm. Weights from TensorFlow need its padding and its epsilon.
struct NormalisedConv {
  at::Tensor operator()(at::Tensor input) const {
    const ConvShape& shape = layers.conv->shape;
    BatchNorm& norm = *layers.norm;
    const double epsilon = as_tensorflow ? 1e-3 : BatchNorm::epsilon;
    at::Tensor weight = layers.conv->weight;
    if (input.size(1) == 1) weight = weight.sum(1, /*keepdim=*/true);
    int64_t padding = shape.padding;
    if (as_tensorflow && shape.stride == 2 && input.size(2) % 2 == 0) {
      input = at::constant_pad_nd(input, {padding - 1, padding, padding - 1, padding});
      padding = 0;
    }
    const auto convolved = [&](const at::Tensor& kernels, const std::optional<at::Tensor>& bias) {
      return at::conv2d(input, kernels.to(input.scalar_type()), bias, shape.stride, padding, 1,
                        input.size(1) / kernels.size(1));
    };
    // A single value has no variance to normalise by.
    if (norm.is_live() && (input.size(0) > 1 || input.size(2) + 2 * padding >= shape.kernel + shape.stride)) {
      norm.num_batches_tracked.add_(1);
      return at::batch_norm(convolved(weight, {}), norm.weight, norm.bias, norm.running_mean, norm.running_var,
                            /*training=*/true, BatchNorm::momentum, epsilon, /*cudnn_enabled=*/true);
    }
    const at::Tensor gain = norm.weight * (norm.running_var + epsilon).rsqrt();
    return convolved(weight * gain.view({-1, 1, 1, 1}), (norm.bias - norm.running_mean * gain).to(input.scalar_type()));
  }

  Unit layers;
  bool as_tensorflow = false;
};

struct BlockShape {
  int64_t in, out, kernel, stride, expansion;
  bool is_fused;  ///< one full convolution stands for the expansion and the depthwise one
};

class InvertedBlock {
 public:
  InvertedBlock(torch::nn::Module& parent, const BlockShape& shape, bool as_tensorflow, const Builder& build)
      : has_shortcut_(shape.stride == 1 && shape.in == shape.out) {
    const auto layer = [&](const char* name, int64_t in, int64_t out, int64_t kernel = 1, int64_t stride = 1) {
      const std::string norm = fmt::format("bn{}", activated_.size() + 1);
      return NormalisedConv{build.normalised(parent, name, norm, {in, out, kernel, stride, kernel / 2}), as_tensorflow};
    };
    const int64_t wide = shape.in * shape.expansion;
    const bool expands = shape.expansion > 1;
    if (shape.is_fused) {
      activated_.push_back(
          layer(expands ? "conv_exp" : "conv", shape.in, expands ? wide : shape.out, shape.kernel, shape.stride));
    } else {
      if (expands) activated_.push_back(layer("conv_pw", shape.in, wide));
      activated_.push_back(layer("conv_dw", 1, wide, shape.kernel, shape.stride));
      torch::nn::Module& excitation = Builder::group(parent, "se");
      squeeze_ = build.biased(excitation, "conv_reduce", {wide, shape.in / 4, 1, 1, 0}).conv;
      excite_ = build.biased(excitation, "conv_expand", {shape.in / 4, wide, 1, 1, 0}).conv;
    }
    if (expands || !shape.is_fused) project_ = layer(expands ? "conv_pwl" : "conv_pw", wide, shape.out);
    // At full gain, each random block would double the signal, and a deep network overflow.
    if (project_ && has_shortcut_) project_->layers.norm->weight.detach().fill_(0.25);
  }

  at::Tensor operator()(const at::Tensor& input, const at::Tensor& gains, size_t number) const {
    at::Tensor maps = input;
    for (const NormalisedConv& layer : activated_) maps = at::silu(layer(maps));
    if (squeeze_) {
      const auto through = [](const Conv& conv, const at::Tensor& values) {
        return at::linear(values, conv.weight.flatten(1), conv.bias);
      };
      // Reducing this view hands back a channels-last gradient.
      const at::Tensor means = maps.permute({0, 2, 3, 1}).mean({1, 2}).to(at::kFloat);
      const at::Tensor gates = through(*excite_, at::silu(through(*squeeze_, means))).sigmoid();
      maps = maps * gates.to(maps.scalar_type()).view({maps.size(0), -1, 1, 1});
    }
    if (project_) maps = (*project_)(maps);
    return has_shortcut_ ? input + with_gain(maps, gains, number) : maps;
  }

 private:
  bool has_shortcut_;
  std::vector<NormalisedConv> activated_;
  std::shared_ptr<Conv> squeeze_, excite_;
  std::optional<NormalisedConv> project_;
};

// Its sizes are whether it is TensorFlow's, and the first and the last width. Then for each stage: its blocks, width,
// kernel, stride, expansion, and whether it is fused.
class EfficientNet : public Encoder {
 public:
  EfficientNet(const EncoderShape& own, const Builder& build) {
    const bool as_tensorflow = own.sizes.at(0) != 0;
    int64_t width = own.sizes.at(1);
    stem_ = {build.normalised(*this, "conv_stem", "bn1", {3, width, 3, 2, 1}), as_tensorflow};
    Module& stages = Builder::group(*this, "blocks");
    for (size_t first = 3, stage = 0; first < own.sizes.size(); first += 6, ++stage) {
      const auto size = [&](size_t place) { return own.sizes.at(first + place); };
      Module& parent = Builder::group(stages, std::to_string(stage));
      if (size(3) == 2 && !blocks_.empty()) {
        scale_ends_.push_back(blocks_.size());
        widths_.push_back(width);
      }
      for (int64_t block = 0; block < size(0); ++block) {
        const BlockShape shape{width, size(1), size(2), block == 0 ? size(3) : 1, size(4), size(5) != 0};
        blocks_.emplace_back(Builder::group(parent, std::to_string(block)), shape, as_tensorflow, build);
        block_names_.push_back(fmt::format("blocks.{}.{}", stage, block));
        width = shape.out;
      }
    }
    last_ = {build.normalised(*this, "conv_head", "bn2", {width, own.sizes.at(2), 1, 1, 0}), as_tensorflow};
    widths_.push_back(own.sizes.at(2));
  }

  at::Tensor forward(const at::Tensor& slices, const at::Tensor& owners) override {
    return stages(slices, owners).back();
  }
  std::vector<at::Tensor> stages(const at::Tensor& slices, const at::Tensor& owners) override {
    return stages_with_gains(slices, owners, {});
  }

  std::vector<at::Tensor> stages_with_gains(const at::Tensor& slices, const at::Tensor& /*owners*/,
                                            const at::Tensor& gains) override {
    std::vector<at::Tensor> all;
    at::Tensor maps = at::silu(stem_(slices));
    for (size_t number = 0; number < blocks_.size(); ++number) {
      if (std::ranges::count(scale_ends_, number) > 0) all.push_back(maps);
      maps = blocks_[number](maps, gains, number);
    }
    all.push_back(at::silu(last_(maps)));
    return all;
  }

  [[nodiscard]] std::vector<std::string> blocks() const override { return block_names_; }
  [[nodiscard]] std::vector<int64_t> stage_widths() const override { return widths_; }
  [[nodiscard]] int64_t width() const override { return widths_.back(); }
  [[nodiscard]] std::optional<Cells> cells() const override {
    return stem_.as_tensorflow ? Cells{31, 32} : Cells{0, 32};
  }

 private:
  NormalisedConv stem_, last_;
  std::vector<InvertedBlock> blocks_;
  std::vector<std::string> block_names_;
  std::vector<size_t> scale_ends_;
  std::vector<int64_t> widths_;
};

}  // namespace

std::vector<EncoderSpec> efficientnet_encoders() {
  const auto from_timm = [](const std::string& name, const char* tag, InputScaling scaling,
                            const std::vector<std::vector<int64_t>>& rows) {
    EncoderSpec spec{.name = name,
                     .make = make_encoder<EfficientNet>,
                     .scaling = scaling,
                     .rate = 1e-3,
                     .pretrained_rate = 1e-4,
                     .hub_name = fmt::format("timm/{}.{}", name, tag),
                     .has_blocks = true};
    for (const std::vector<int64_t>& row : rows) spec.sizes.insert(spec.sizes.end(), row.begin(), row.end());
    return spec;
  };
  return {from_timm("efficientnet_b0", "ra_in1k", batch_scaling,
                    {{0, 32, 1280},
                     {1, 16, 3, 1, 1, 0},
                     {2, 24, 3, 2, 6, 0},
                     {2, 40, 5, 2, 6, 0},
                     {3, 80, 3, 2, 6, 0},
                     {3, 112, 5, 1, 6, 0},
                     {4, 192, 5, 2, 6, 0},
                     {1, 320, 3, 1, 6, 0}}),
          from_timm("tf_efficientnetv2_s", "in21k_ft_in1k", {0.5, 0.5},
                    {{1, 24, 1280},
                     {2, 24, 3, 1, 1, 1},
                     {4, 48, 3, 2, 4, 1},
                     {4, 64, 3, 2, 4, 1},
                     {6, 128, 3, 2, 4, 0},
                     {9, 160, 3, 1, 6, 0},
                     {15, 256, 3, 2, 6, 0}})};
}

}  // namespace mri
