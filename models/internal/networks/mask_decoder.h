#pragma once

#include <torch/nn/module.h>

namespace mri {

/// Each is [slices, side, side, channels] in float16. The first has a cell for every 4 x 4 pixels, with their greys and
/// its place. The others are a frozen encoder's stages, from the finest.
using FrozenMaps = std::vector<at::Tensor>;

/// Bilinear, for [slices, channels, side, side].
at::Tensor resized(const at::Tensor& maps, int64_t side);

/// A small network from frozen maps to masks. It learns in seconds, since the encoder need not run again.
class MaskDecoder : public torch::nn::Module {
 public:
  /// `widths` has one entry for each residual block, and all are equal.
  MaskDecoder(const std::vector<int64_t>& map_widths, const std::vector<int>& widths, int64_t classes,
              at::Generator& generator);

  /// [slices, 1 + classes, side, side] logits, at twice the first map's side. Slices in a row with one owner are
  /// neighbours. Any `gains` are [slices, channels of all maps].
  [[nodiscard]] at::Tensor forward(const FrozenMaps& maps, const at::Tensor& owners,
                                   const at::Tensor& gains = {}) const;

  /// Standardises each channel as it is in these.
  void set_scaling(const FrozenMaps& sample);

 private:
  struct Layer {
    at::Tensor weight, bias;

    /// Channels come last.
    at::Tensor operator()(const at::Tensor& maps) const;
  };

  Layer add_layer(const std::string& name, int64_t in, int64_t out, int64_t kernel, at::Generator& generator);

  at::Tensor mean_, gain_;
  std::vector<Layer> laterals_, within_, across_;
  Layer last_;
};

}  // namespace mri
