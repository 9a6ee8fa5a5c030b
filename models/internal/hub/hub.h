#pragma once

#include <filesystem>
#include <string>

#include "mri/base/log.h"

namespace mri {

/// Whether a word has the form of a Hugging Face model's name: owner/model.
bool is_hub_name(const std::string& word);

/// A model's weights in the hub's usual cache, downloaded unless they are there and sound. Throws an Error with the
/// `remedy`, or else with that for --weights.
std::filesystem::path fetch_from_hub(const std::string& name, Log& log, std::string remedy = {});

}  // namespace mri
