#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>

#include "device/internal/memory.h"

namespace mri {

struct Safetensors {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
  std::map<std::string, std::string> unread_types = {};  ///< by name, of the tensors that reading passed over
};

/// The tensors whose names begin with `prefix`, by the rest of their names.
NamedTensors under(std::string_view prefix, const NamedTensors& tensors);

/// Of names, shapes and values, whatever their device and layout.
uint64_t hash_of(const NamedTensors& tensors, uint64_t seed = 0);

/// Onto the CPU. Throws an Error that names the file, also if it fails the checksum of write_safetensors().
Safetensors read_safetensors(const std::filesystem::path& file);

/// From any device and layout, with a checksum. `backup` is as write_file()'s.
void write_safetensors(const std::filesystem::path& file, const Safetensors& contents,
                       const std::filesystem::path& backup = {});

/// As write_safetensors(), for a file that can be made again: reading leaves its checksum to is_intact().
void write_sealed(const std::filesystem::path& file, Safetensors contents, const std::filesystem::path& backup = {});

/// Whether what write_sealed() wrote is unchanged.
bool is_intact(Safetensors contents);

}  // namespace mri
