#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace mri {

class Encoder;

/// Makes an encoder for slices of one channel, or of three with ModelOptions::adjacent.
using EncoderFactory = std::function<std::shared_ptr<Encoder>(int channels)>;

/// Whose statistics normalise the layers of a residual U-Net.
enum class UNetNorm {
  automatic,  ///< stack, unless it trains on slabs, whose statistics are not a whole scan's
  stack,
  batch,
};

struct ModelOptions {
  /// One of encoders(), or "resunet" or "unet" for masks. "auto": resnet18, unless the weights' name or masks call for
  /// another.
  std::string encoder = "auto";
  std::string pooling = "max";          ///< over a stack's slices: one of aggregators()
  std::string spatial_pooling = "max";  ///< within a slice: "max", "mean", "layout" or "focal"
  /// BatchNorm keeps its stored statistics in training too. Its scale and shift still learn.
  bool freeze_norm = false;
  bool adjacent = false;               ///< as LoaderOptions::adjacent
  bool freeze_encoder = false;         ///< only what follows the encoder learns
  EncoderFactory custom_encoder = {};  ///< if set, it is used whatever `encoder` says
  /// Of the residual U-Net, by level from the finest: its channels, and how many slices off its neighbours are, with 0
  /// for none. Default: by the data.
  std::vector<int> widths = {};
  std::vector<int> reach = {};
  UNetNorm unet_norm = UNetNorm::automatic;
  int members = 1;       ///< networks whose scores are averaged: residual U-Nets, or those of a blend
  double dropout = 0;    ///< the chance that training hides a feature from the head, in all slices of a stack
  double drop_path = 0;  ///< the chance that a stack skips the encoder's last block; it falls to 0 at the first
  /// Above 1: one U-Net sees the slices shrunk so many times, and a second one unshrunk windows of that size around
  /// what the first has found.
  int cascade = 1;
};

/// The one that is used, which is "custom" with a factory.
inline std::string encoder_of(const ModelOptions& options) {
  return options.custom_encoder ? "custom" : options.encoder;
}

/// Whether such a spatial pooling also says where features lie.
inline bool has_layout(std::string_view spatial_pooling) {
  return spatial_pooling == "layout" || spatial_pooling == "focal";
}

/// These two stand for a whole network, and no registry holds them.
inline bool is_whole_unet(std::string_view encoder) { return encoder == "unet" || encoder == "resunet"; }

}  // namespace mri
