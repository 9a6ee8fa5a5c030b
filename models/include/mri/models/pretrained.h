#pragma once

#include <filesystem>
#include <string>

#include "mri/base/log.h"

namespace mri {

class Encoder;  // mri/models/encoder.h

/// Whether a word has the form of a Hugging Face model's name: owner/model.
bool is_hub_name(const std::string& word);

/// A model's weights in the hub's usual cache, downloaded unless they are there and sound. Throws an Error with the
/// `remedy`, or else with that for --weights.
std::filesystem::path fetch_from_hub(const std::string& name, Log& log, std::string remedy = {});

/// Whether that cache has a file of this name, so that no network is needed.
bool is_in_hub_cache(const std::string& name);

/// From a file with the names of torchvision, timm or transformers, or from a run's weights. Its head is passed over.
void load_encoder(Encoder& encoder, const std::filesystem::path& file);

}  // namespace mri
