#pragma once

#include <memory>
#include <optional>

#include "mri/base/registry.h"
#include "mri/batching/input_scaling.h"

namespace at {
struct Generator;
}

namespace mri {

class Encoder;  // mri/models/encoder.h

/// How an encoder's layers start.
struct Initialisation {
  at::Generator& generator;  ///< draw the first weights from it, so that a run repeats
  bool freeze_norm;          ///< as ModelOptions'
};

struct EncoderShape {
  int64_t channels;
  std::vector<int64_t> sizes;  ///< as EncoderSpec::sizes were when the model was first made
};

/// All that the rest of the toolkit knows of an encoder.
struct EncoderSpec {
  std::string name;
  /// With the parameter names of torchvision, timm or transformers, where they have the network.
  std::shared_ptr<Encoder> (*make)(const EncoderShape&, const Initialisation&) = nullptr;
  std::vector<int64_t> sizes = {};
  InputScaling scaling = batch_scaling;
  double rate = 3e-3;  ///< of learning, from random weights
  /// Its own rate from pretrained weights. Only for an encoder that has some, whose file names then hold its name.
  std::optional<double> pretrained_rate = {};
  std::string hub_name = {};  ///< of the usual ones, if they can be downloaded
  bool has_batch_norm = true;
  bool mixes_slices = false;          ///< as Encoder::mixes_slices()
  bool has_blocks = false;            ///< Encoder::blocks() names some
  int least_size = 1, size_step = 1;  ///< it takes slices from so many pixels a side up, in multiples of the step
};

template <class Network>
std::shared_ptr<Encoder> make_encoder(const EncoderShape& shape, const Initialisation& start) {
  return std::make_shared<Network>(shape, start);
}

inline constexpr const char* default_encoder = "resnet18";

/// Add to it from a constant at namespace scope, and ModelOptions::encoder takes the name.
Registry<EncoderSpec>& encoders();
/// And not one that a program has registered.
bool is_built_in_encoder(const std::string& name);

/// Throws if a Hugging Face name says that it holds another network than `encoder`, which may be "auto". Only the large
/// publishers' names tell.
void check_hub_name(const std::string& name, const std::string& encoder);

}  // namespace mri
