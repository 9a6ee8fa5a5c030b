#pragma once

// Safetensors files as bytes, so that reading a model needs no libtorch.

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace mri {

using Metadata = std::map<std::string, std::string>;

struct StoredTensor {
  std::string type;  ///< as the format calls it, such as "F32"
  std::vector<int64_t> shape;
  std::string_view bytes;
  std::shared_ptr<const void> owner;  ///< of those

  bool operator==(const StoredTensor& other) const {
    return type == other.type && shape == other.shape && bytes == other.bytes;
  }
};

using StoredTensors = std::map<std::string, StoredTensor>;

struct StoredFile {
  StoredTensors tensors;
  Metadata metadata;
  std::map<std::string, std::string> unread_types = {};  ///< by name, of the tensors that reading passed over
};

/// The tensors whose names begin with `prefix`, by the rest of their names.
template <class Tensor>
std::map<std::string, Tensor> under(std::string_view prefix, const std::map<std::string, Tensor>& tensors) {
  std::map<std::string, Tensor> found;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  return found;
}

/// The reverse of that.
template <class Tensor>
std::map<std::string, Tensor> with_prefix(const std::string& prefix, const std::map<std::string, Tensor>& tensors) {
  std::map<std::string, Tensor> renamed;
  for (const auto& [name, tensor] : tensors) renamed[prefix + name] = tensor;
  return renamed;
}

/// Of names, shapes and values.
uint64_t hash_of(const StoredTensors& tensors, uint64_t seed = 0);

/// Throws an Error that names the file, also if it fails the checksum of write_stored().
StoredFile read_stored(const std::filesystem::path& file);
/// From the header alone, so it checks nothing else.
Metadata read_stored_metadata(const std::filesystem::path& file);

/// Of a weight file's metadata: the file that holds the rest of its tensors, relative to it, and hash_of() those.
inline constexpr const char* shared_file_key = "shared_file";
inline constexpr const char* shared_hash_key = "shared_hash";

/// As read_stored(), with the tensors that the file shares with others. `known` keeps those for the next call.
StoredFile read_with_shared(const std::filesystem::path& file, std::map<std::string, StoredTensors>* known = nullptr);

/// With a checksum. `backup` is as write_file()'s.
void write_stored(const std::filesystem::path& file, StoredFile contents, const std::filesystem::path& backup = {});

/// The bytes of such a file.
std::string format_stored(StoredFile contents);
/// As write_stored(), for a file that can be made again: reading leaves its checksum to is_intact().
void write_sealed(const std::filesystem::path& file, StoredFile contents, const std::filesystem::path& backup = {});
/// Whether what write_sealed() wrote is unchanged.
bool is_intact(StoredFile contents);

}  // namespace mri
