#pragma once

#include <torch/nn/module.h>

#include <optional>

namespace mri {

/// A network from slices to feature maps. Derive from it to bring your own, and register its parameters as usual.
class Encoder : public torch::nn::Module {
 public:
  /// From [n, channels, size, size] to [n, width(), h, w]. `owners` [n] tells the slices' stacks apart.
  virtual at::Tensor forward(const at::Tensor& slices, const at::Tensor& owners) = 0;
  [[nodiscard]] virtual int64_t width() const = 0;

  /// Its maps at each scale, from the finest to those of forward(), and their widths.
  virtual std::vector<at::Tensor> stages(const at::Tensor& slices, const at::Tensor& owners) {
    return {forward(slices, owners)};
  }
  [[nodiscard]] virtual std::vector<int64_t> stage_widths() const { return {width()}; }
  /// How many levels of its own a U-Net adds above the first stage, which for most has a quarter of the side.
  [[nodiscard]] virtual int64_t finer_levels() const { return 2; }

  /// For stochastic depth and rates that fall by layer: the names of its residual blocks' modules, in order.
  [[nodiscard]] virtual std::vector<std::string> blocks() const { return {}; }
  /// As stages(), with each block's branch times its column of `gains` [n, blocks].
  virtual std::vector<at::Tensor> stages_with_gains(const at::Tensor& slices, const at::Tensor& owners,
                                                    const at::Tensor& /*gains*/) {
    return stages(slices, owners);
  }

  /// Throws an Error if it cannot take slices of so many pixels a side. A registered one says so in its EncoderSpec.
  virtual void check_size(int /*size*/) const {}
  /// Whether a slice's maps depend on its neighbours, so that a stack must be passed whole.
  [[nodiscard]] virtual bool mixes_slices() const { return false; }
  /// If so, how many slices to each side they depend on. By default it could be any.
  [[nodiscard]] virtual int64_t slices_in_view() const { return mixes_slices() ? 1 << 16 : 0; }

  /// Cell i of a map is centred on pixel first + i * stride.
  struct Cells {
    double first, stride;
  };
  /// For heat maps. By default the cells are taken to tile the slice.
  [[nodiscard]] virtual std::optional<Cells> cells() const { return std::nullopt; }
};

}  // namespace mri
