#include "base/internal/safetensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <functional>
#include <nlohmann/json.hpp>

#include "base/internal/files.h"
#include "base/internal/hash.h"
#include "mri/base/error.h"

namespace mri {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

// Other programs' files may have a "checksum" that means something else.
constexpr const char* checksum_key = "mri_train_checksum";

// 0 for a type that we have no use for, such as complex numbers. The format keeps gaining more.
int element_bytes(const std::string& type) {
  static const std::map<std::string, int> sizes = {{"F64", 8}, {"F32", 4}, {"F16", 2}, {"BF16", 2},    {"I64", 8},
                                                   {"I32", 4}, {"I16", 2}, {"I8", 1},  {"U8", 1},      {"BOOL", 1},
                                                   {"U16", 2}, {"U32", 4}, {"U64", 8}, {"F8_E4M3", 1}, {"F8_E5M2", 1}};
  return sizes.contains(type) ? sizes.at(type) : 0;
}

// Without an owner for such a type.
StoredTensor read_tensor(std::ifstream& in, const nlohmann::json& entry, uint64_t data_start, uint64_t data_size) {
  StoredTensor tensor{entry.at("dtype"), entry.at("shape"), {}, {}};
  const auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
  if (begin > end || end > data_size) throw Error("it is truncated");
  // In floating point, so that a damaged shape cannot overflow into the right size.
  double bytes = element_bytes(tensor.type);
  if (bytes == 0) return tensor;
  for (const int64_t extent : tensor.shape) bytes *= extent < 0 ? NAN : static_cast<double>(extent);
  if (bytes != static_cast<double>(end - begin)) throw Error("a tensor's shape does not match its size");

  const std::shared_ptr<void> buffer(operator new(end - begin), [](void* own) { operator delete(own); });
  in.seekg(static_cast<std::streamoff>(data_start + begin));
  if (!in.read(static_cast<char*>(buffer.get()), static_cast<std::streamsize>(end - begin)))
    throw Error("reading failed");
  tensor.bytes = {static_cast<const char*>(buffer.get()), end - begin};
  tensor.owner = buffer;
  return tensor;
}

StoredFile parse_safetensors(std::ifstream& in, uint64_t file_size, bool with_tensors) {
  constexpr uint64_t largest_header = 100'000'000;  // the format's own limit
  uint64_t header_size = 0;
  in.read(reinterpret_cast<char*>(&header_size), sizeof header_size);
  if (!in || header_size > largest_header)
    throw Error("it is in another format. Save a PyTorch state_dict with safetensors.torch.save_file");
  const uint64_t data_start = sizeof header_size + header_size;
  if (data_start > file_size) throw Error("it is truncated");
  std::string text(header_size, ' ');
  in.read(text.data(), std::ssize(text));

  StoredFile contents;
  const nlohmann::json header = nlohmann::json::parse(text);
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      if (!entry.is_null()) entry.get_to(contents.metadata);
    } else if (!with_tensors) {
      continue;
    } else if (StoredTensor tensor = read_tensor(in, entry, data_start, file_size - data_start); tensor.owner) {
      contents.tensors[name] = std::move(tensor);
    } else {
      contents.unread_types[name] = tensor.type;
    }
  }
  return contents;
}

StoredFile open_safetensors(const std::filesystem::path& file, bool with_tensors) {
  std::ifstream in(file, std::ios::binary);
  if (!in || !std::filesystem::is_regular_file(file))
    throw Error(fmt::format("Cannot read {}: there is no such readable file.", file.string()));
  try {
    return parse_safetensors(in, std::filesystem::file_size(file), with_tensors);
  } catch (const Error& error) {
    throw Error(fmt::format("Cannot read {} as safetensors: {}.", file.string(), error.what()));
  } catch (const nlohmann::json::exception&) {
    throw Error(fmt::format("Cannot read {} as safetensors: its header is damaged.", file.string()));
  }
}

std::string checksum_of(const StoredFile& contents) {
  return fmt::format("{:016x}", hash_of(contents.tensors, hash_of(nlohmann::json(contents.metadata).dump())));
}

// Without the version, which has a message of its own when it is not ours.
std::string file_checksum_of(StoredFile contents) {
  contents.metadata.erase("format_version");
  contents.metadata.erase(checksum_key);
  for (const auto& [name, tensor] : contents.tensors) contents.metadata[checksum_key] += tensor.type;
  return checksum_of(contents);
}

void visit_bytes(const StoredFile& contents, const std::function<void(const std::vector<std::string_view>&)>& visit) {
  std::vector<std::pair<std::string, StoredTensor>> tensors(contents.tensors.begin(), contents.tensors.end());
  // Widest first, so that each tensor is aligned for readers that map the file.
  std::ranges::stable_sort(tensors, std::greater{}, [](const auto& named) { return element_bytes(named.second.type); });

  nlohmann::json header = {{"__metadata__", contents.metadata}};
  std::vector<std::string_view> parts(2);
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    header[name] = {
        {"dtype", tensor.type}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += parts.emplace_back(tensor.bytes).size();
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t header_size = text.size();
  parts[0] = {reinterpret_cast<const char*>(&header_size), sizeof header_size};
  parts[1] = text;
  visit(parts);
}

void write_as_it_is(const std::filesystem::path& file, const StoredFile& contents,
                    const std::filesystem::path& backup) {
  visit_bytes(contents, [&](const auto& parts) { write_file(file, parts, backup); });
}

}  // namespace

uint64_t hash_of(const StoredTensors& tensors, uint64_t seed) {
  for (const auto& [name, tensor] : tensors)
    seed = hash_of(tensor.bytes, hash_of(fmt::format("{}{}", name, tensor.shape), seed));
  return seed;
}

StoredFile read_stored(const std::filesystem::path& file) {
  StoredFile contents = open_safetensors(file, /*with_tensors=*/true);
  const auto stated = contents.metadata.extract(checksum_key);
  if (!stated.empty() && stated.mapped() != file_checksum_of(contents)) {
    throw Error(fmt::format(
        "{} is damaged: its contents do not match its checksum. Copy it again, or let `fit --resume` restore it from "
        "its run's checkpoint. If you changed it on purpose, remove {} from its metadata.",
        file.string(), checksum_key));
  }
  return contents;
}

Metadata read_stored_metadata(const std::filesystem::path& file) {
  return open_safetensors(file, /*with_tensors=*/false).metadata;
}

StoredFile read_with_shared(const std::filesystem::path& file, std::map<std::string, StoredTensors>* known) {
  StoredFile contents = read_stored(file);
  const auto name = contents.metadata.extract(shared_file_key), hash = contents.metadata.extract(shared_hash_key);
  if (name.empty()) return contents;
  const std::filesystem::path shared = (canonical(file).parent_path() / name.mapped()).lexically_normal();
  StoredTensors tensors = known != nullptr && known->contains(shared) ? known->at(shared)
                          : is_regular_file(shared)                   ? read_stored(shared).tensors
                                                                      : StoredTensors();
  if (hash.empty() || fmt::format("{:016x}", hash_of(tensors)) != hash.mapped()) {
    throw Error(
        fmt::format("{} needs its run's encoder in {}, which is missing or another's. `mri-train export` writes a file "
                    "that needs no other.",
                    file.string(), shared.string()));
  }
  if (known != nullptr) known->emplace(shared, tensors);
  contents.tensors.merge(tensors);
  return contents;
}

void write_stored(const std::filesystem::path& file, StoredFile contents, const std::filesystem::path& backup) {
  contents.metadata[checksum_key] = file_checksum_of(contents);
  write_as_it_is(file, contents, backup);
}

std::string format_stored(StoredFile contents) {
  contents.metadata[checksum_key] = file_checksum_of(contents);
  std::string bytes;
  visit_bytes(contents, [&](const auto& parts) {
    for (const std::string_view part : parts) bytes += part;
  });
  return bytes;
}

void write_sealed(const std::filesystem::path& file, StoredFile contents, const std::filesystem::path& backup) {
  contents.metadata.emplace("checksum", checksum_of(contents));
  write_as_it_is(file, contents, backup);
}

bool is_intact(StoredFile contents) {
  const auto stated = contents.metadata.extract("checksum");
  return !stated.empty() && stated.mapped() == checksum_of(contents);
}

}  // namespace mri
