#pragma once

#include <memory>
#include <optional>

#include "base/internal/registry.h"
#include "batching/internal/input_scaling.h"

namespace mri {

class Encoder;   // mri/models/encoder.h, which also holds an encoder's rule for sizes
struct Builder;  // models/internal/layers/layers.h

struct EncoderShape {
  int64_t channels;
  std::vector<int64_t> sizes;  ///< as EncoderSpec::sizes were when the model was first made
};

/// All that the rest of the toolkit knows of an encoder.
struct EncoderSpec {
  std::string name;
  /// With the parameter names of torchvision, timm or transformers, where they have the network.
  std::shared_ptr<Encoder> (*make)(const EncoderShape&, const Builder&) = nullptr;
  std::vector<int64_t> sizes = {};
  InputScaling scaling = batch_scaling;
  double rate = 3e-3;  ///< of learning, from random weights
  /// Its own rate from pretrained weights. Only for an encoder that has some, whose file names then hold its name.
  std::optional<double> pretrained_rate = {};
  std::string hub_name = {};  ///< of the usual ones, if they can be downloaded
  bool has_batch_norm = true;
  bool mixes_slices = false;  ///< as Encoder::mixes_slices()
  bool has_blocks = false;    ///< Encoder::blocks() names some
};

template <class Network>
std::shared_ptr<Encoder> make_encoder(const EncoderShape& shape, const Builder& build) {
  return std::make_shared<Network>(shape, build);
}

inline constexpr const char* default_encoder = "resnet18";

Registry<EncoderSpec>& encoders();

/// Throws if a Hugging Face name says that it holds another network than `encoder`, which may be "auto". Only the large
/// publishers' names tell.
void check_hub_name(const std::string& name, const std::string& encoder);

}  // namespace mri
