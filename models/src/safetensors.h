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

/// The tensors whose names begin with `prefix`, by the rest of their names.
NamedTensors under(std::string_view prefix, const NamedTensors& tensors);

/// Of names, shapes and values, whatever their device and layout.
uint64_t hash_of(const NamedTensors& tensors, uint64_t seed = 0);

/// Onto the CPU. Throws an Error that names the file.
Safetensors read_safetensors(const std::filesystem::path& file);

/// From any device and layout. `backup` is as write_file()'s.
void write_safetensors(const std::filesystem::path& file, const Safetensors& contents,
                       const std::filesystem::path& backup = {});

/// As write_safetensors(), with a checksum of the tensors and the metadata.
void write_sealed(const std::filesystem::path& file, Safetensors contents, const std::filesystem::path& backup = {});

/// Whether what write_sealed() wrote is unchanged.
bool is_intact(Safetensors contents);

}  // namespace mri
