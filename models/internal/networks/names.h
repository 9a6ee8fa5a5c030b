#pragma once

// ModelOptions names an encoder or an aggregator by an enumerator, where it has one, and else by its word.

#include <algorithm>
#include <array>

#include "mri/models/model_options.h"

namespace mri {

inline constexpr std::array<std::string_view, 10> encoder_enumerators = {
    "auto", "small", "alexnet", "resnet18", "resnet34", "resnet50", "dinov2", "resnet3d", "unet", "custom"};
inline constexpr std::array<std::string_view, 4> pooling_enumerators = {"max", "mean", "attention", "layout"};

inline std::string encoder_of(const ModelOptions& options) {
  if (options.custom_encoder) return "custom";
  if (!options.encoder_name.empty()) return options.encoder_name;
  return std::string(encoder_enumerators.at(static_cast<size_t>(options.encoder)));
}

/// These two stand for a whole network, and no registry holds them.
inline bool is_whole_unet(std::string_view encoder) { return encoder == "unet" || encoder == "resunet"; }

inline std::string aggregator_of(const ModelOptions& options) {
  if (!options.aggregator_name.empty()) return options.aggregator_name;
  return std::string(pooling_enumerators.at(static_cast<size_t>(options.pooling)));
}

inline void set_encoder(ModelOptions& options, const std::string& name) {
  const auto* found = std::ranges::find(encoder_enumerators, name);
  const bool listed = found != encoder_enumerators.end();
  options.encoder = listed ? static_cast<EncoderKind>(found - encoder_enumerators.begin()) : EncoderKind::automatic;
  options.encoder_name = listed ? "" : name;
}

inline void set_aggregator(ModelOptions& options, const std::string& name) {
  const auto* found = std::ranges::find(pooling_enumerators, name);
  const bool listed = found != pooling_enumerators.end();
  options.pooling = listed ? static_cast<Pooling>(found - pooling_enumerators.begin()) : Pooling::max;
  options.aggregator_name = listed ? "" : name;
}

}  // namespace mri
