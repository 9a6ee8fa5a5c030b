#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace mri {

class Encoder;

/// Makes an encoder for slices of one channel, or of three with ModelOptions::adjacent.
using EncoderFactory = std::function<std::shared_ptr<Encoder>(int channels)>;

enum class EncoderKind {
  automatic,  ///< resnet18, unless the weights' name or segmentation call for another
  small,
  alexnet,
  resnet18,
  resnet34,
  resnet50,
  dinov2,
  resnet3d,
  unet,    ///< a small 2D network for masks
  custom,  ///< ModelOptions::custom_encoder
};

enum class Pooling {
  max,
  mean,
  attention,  ///< gated, for each label; over slices only
  layout,     ///< keeps where things are, and how much of them
};

/// Whose statistics normalise the layers of a residual U-Net.
enum class UNetNorm {
  automatic,  ///< stack, unless it trains on slabs, whose statistics are not a whole scan's
  stack,
  batch,
};

struct ModelOptions {
  EncoderKind encoder = EncoderKind::automatic;
  Pooling pooling = Pooling::max;          ///< over a stack's slices
  Pooling spatial_pooling = Pooling::max;  ///< within a slice
  /// BatchNorm keeps its stored statistics in training too. Its scale and shift still learn.
  bool freeze_norm = false;
  bool adjacent = false;               ///< as LoaderOptions::adjacent
  bool freeze_encoder = false;         ///< only what follows the encoder learns
  EncoderFactory custom_encoder = {};  ///< if set, it is used whatever `encoder` says
  /// Any registered encoder and aggregator, by the names that --encoder and --pooling take. If not empty, they stand
  /// in place of `encoder` and `pooling`.
  std::string encoder_name = {};
  std::string aggregator_name = {};
  /// Of the residual U-Net, by level from the finest: its channels, and how many slices off its neighbours are, with 0
  /// for none. Default: by the data.
  std::vector<int> widths = {};
  std::vector<int> reach = {};
  UNetNorm unet_norm = UNetNorm::automatic;
  int members = 1;       ///< networks whose scores are averaged: residual U-Nets, or those of Head::blend
  double dropout = 0;    ///< the chance that training hides a feature from the head, in all slices of a stack
  double drop_path = 0;  ///< the chance that a stack skips the encoder's last block; it falls to 0 at the first
};

}  // namespace mri
