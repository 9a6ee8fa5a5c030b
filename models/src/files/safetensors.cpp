#include "models/internal/files/safetensors.h"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/internal/files.h"
#include "base/internal/hash.h"
#include "mri/base/error.h"

namespace mri {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

constexpr uint64_t largest_header = 100'000'000;  // the format's own limit

using TypeName = std::pair<std::string_view, at::ScalarType>;
constexpr std::array<TypeName, 15> type_names = {{{"F64", at::kDouble},
                                                  {"F32", at::kFloat},
                                                  {"F16", at::kHalf},
                                                  {"BF16", at::kBFloat16},
                                                  {"I64", at::kLong},
                                                  {"I32", at::kInt},
                                                  {"I16", at::kShort},
                                                  {"I8", at::kChar},
                                                  {"U8", at::kByte},
                                                  {"BOOL", at::kBool},
                                                  {"U16", at::kUInt16},
                                                  {"U32", at::kUInt32},
                                                  {"U64", at::kUInt64},
                                                  {"F8_E4M3", at::kFloat8_e4m3fn},
                                                  {"F8_E5M2", at::kFloat8_e5m2}}};

// Other programs' files may have a "checksum" that means something else.
constexpr const char* checksum_key = "mri_train_checksum";

// Undefined for a type that we have no use for, such as complex numbers. The format keeps gaining more.
at::Tensor read_tensor(std::ifstream& in, const nlohmann::json& entry, uint64_t data_start, uint64_t data_size) {
  const auto type_name = entry.at("dtype").get<std::string>();
  const auto* type = std::ranges::find(type_names, type_name, &TypeName::first);
  const auto shape = entry.at("shape").get<std::vector<int64_t>>();
  const auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
  if (begin > end || end > data_size) throw Error("it is truncated");
  if (type == type_names.end()) return {};
  // In floating point, so that a damaged shape cannot overflow into the right size.
  auto bytes = static_cast<double>(c10::elementSize(type->second));
  for (const int64_t extent : shape) bytes *= extent < 0 ? NAN : static_cast<double>(extent);
  if (bytes != static_cast<double>(end - begin)) throw Error("a tensor's shape does not match its size");

  at::Tensor tensor = at::empty(shape, type->second);
  in.seekg(static_cast<std::streamoff>(data_start + begin));
  if (!in.read(static_cast<char*>(tensor.data_ptr()), static_cast<std::streamsize>(end - begin)))
    throw Error("reading failed");
  return tensor;
}

Safetensors parse(std::ifstream& in, uint64_t file_size) {
  uint64_t header_size = 0;
  in.read(reinterpret_cast<char*>(&header_size), sizeof header_size);
  if (!in || header_size > largest_header) {
    throw Error("it is in another format. Save a PyTorch state_dict with safetensors.torch.save_file");
  }
  const uint64_t data_start = sizeof header_size + header_size;
  if (data_start > file_size) throw Error("it is truncated");
  std::string text(header_size, ' ');
  in.read(text.data(), std::ssize(text));

  Safetensors contents;
  const nlohmann::json header = nlohmann::json::parse(text);
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      if (!entry.is_null()) entry.get_to(contents.metadata);
    } else if (at::Tensor tensor = read_tensor(in, entry, data_start, file_size - data_start); tensor.defined()) {
      contents.tensors[name] = std::move(tensor);
    } else {
      contents.unread_types[name] = entry.at("dtype");
    }
  }
  return contents;
}

std::string checksum_of(const Safetensors& contents) {
  return fmt::format("{:016x}", hash_of(contents.tensors, hash_of(nlohmann::json(contents.metadata).dump())));
}

// Without the version, which has a message of its own when it is not ours.
std::string file_checksum_of(Safetensors contents) {
  contents.metadata.erase("format_version");
  contents.metadata.erase(checksum_key);
  for (const auto& [name, tensor] : contents.tensors)
    contents.metadata[checksum_key] += std::ranges::find(type_names, tensor.scalar_type(), &TypeName::second)->first;
  return checksum_of(contents);
}

void write_as_it_is(const std::filesystem::path& file, const Safetensors& contents,
                    const std::filesystem::path& backup) {
  std::vector<std::pair<std::string, at::Tensor>> tensors;
  for (const auto& [name, tensor] : contents.tensors) tensors.emplace_back(name, tensor.cpu().contiguous());
  // Widest first, so that each tensor is aligned for readers that map the file.
  std::ranges::stable_sort(tensors, std::greater{}, [](const auto& named) { return named.second.element_size(); });

  nlohmann::json header = {{"__metadata__", contents.metadata}};
  std::vector<std::string_view> parts(2);
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    header[name] = {{"dtype", std::ranges::find(type_names, tensor.scalar_type(), &TypeName::second)->first},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {offset, offset + tensor.nbytes()}}};
    parts.emplace_back(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
    offset += tensor.nbytes();
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t header_size = text.size();
  parts[0] = {reinterpret_cast<const char*>(&header_size), sizeof header_size};
  parts[1] = text;
  write_file(file, parts, backup);
}

}  // namespace

Safetensors read_safetensors(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  if (!in || !std::filesystem::is_regular_file(file)) {
    throw Error(fmt::format("Cannot read {}: there is no such readable file.", file.string()));
  }
  Safetensors contents;
  try {
    contents = parse(in, std::filesystem::file_size(file));
  } catch (const Error& error) {
    throw Error(fmt::format("Cannot read {} as safetensors: {}.", file.string(), error.what()));
  } catch (const nlohmann::json::exception&) {
    throw Error(fmt::format("Cannot read {} as safetensors: its header is damaged.", file.string()));
  }
  const auto stated = contents.metadata.extract(checksum_key);
  if (!stated.empty() && stated.mapped() != file_checksum_of(contents)) {
    throw Error(fmt::format(
        "{} is damaged: its contents do not match its checksum. Copy it again, or let `fit --resume` restore it from "
        "its run's checkpoint. If you changed it on purpose, remove {} from its metadata.",
        file.string(), checksum_key));
  }
  return contents;
}

void write_safetensors(const std::filesystem::path& file, const Safetensors& contents,
                       const std::filesystem::path& backup) {
  Safetensors on_host{{}, contents.metadata};
  for (const auto& [name, tensor] : contents.tensors) on_host.tensors[name] = tensor.cpu().contiguous();
  on_host.metadata[checksum_key] = file_checksum_of(on_host);
  write_as_it_is(file, on_host, backup);
}

NamedTensors under(std::string_view prefix, const NamedTensors& tensors) {
  NamedTensors found;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  return found;
}

uint64_t hash_of(const NamedTensors& tensors, uint64_t seed) {
  for (const auto& [name, tensor] : tensors) {
    const at::Tensor plain = tensor.cpu().contiguous();
    seed = hash_of({static_cast<const char*>(plain.const_data_ptr()), plain.nbytes()},
                   hash_of(fmt::format("{}{}", name, plain.sizes().vec()), seed));
  }
  return seed;
}

void write_sealed(const std::filesystem::path& file, Safetensors contents, const std::filesystem::path& backup) {
  contents.metadata.emplace("checksum", checksum_of(contents));
  write_as_it_is(file, contents, backup);
}

bool is_intact(Safetensors contents) {
  const auto stated = contents.metadata.extract("checksum");
  return !stated.empty() && stated.mapped() == checksum_of(contents);
}

}  // namespace mri
