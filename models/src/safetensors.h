#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>

namespace mri {

using NamedTensors = std::map<std::string, at::Tensor>;

struct Safetensors {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
};

/// Onto the CPU. Throws an Error that names the file.
Safetensors read_safetensors(const std::filesystem::path& file);

/// From any device and layout.
void write_safetensors(const std::filesystem::path& file, const Safetensors& contents);

}  // namespace mri
