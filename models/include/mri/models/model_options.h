#pragma once

namespace mri {

enum class EncoderKind { small, alexnet, resnet18 };
enum class Pooling { max, mean };

struct ModelOptions {
  EncoderKind encoder = EncoderKind::resnet18;
  Pooling pooling = Pooling::max;          ///< over a stack's slices
  Pooling spatial_pooling = Pooling::max;  ///< within a slice
  /// BatchNorm keeps its stored statistics in training too. Its scale and shift still learn.
  bool freeze_norm = false;
};

}  // namespace mri
