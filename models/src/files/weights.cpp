#include "models/internal/files/weights.h"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "mri/base/error.h"
#include "mri/models/description.h"

namespace mri {
namespace {

// A first convolution that saw one slice starts on the middle one of three, and one that saw three on their sum.
at::Tensor with_channels_of(const at::Tensor& target, const at::Tensor& weight) {
  if (target.dim() != 4 || weight.dim() != 4) return weight;
  if (weight.size(1) == 1 && target.size(1) == 3) return at::constant_pad_nd(weight, {0, 0, 0, 0, 1, 1});
  return weight.size(1) == 3 && target.size(1) == 1 ? weight.sum(1, /*keepdim=*/true) : weight;
}

}  // namespace

NamedTensors state_of(const torch::nn::Module& module) {
  NamedTensors state;
  for (const auto& item : module.named_parameters()) state[item.key()] = item.value().detach();
  for (const auto& item : module.named_buffers()) state[item.key()] = item.value();
  return state;
}

void load_state(torch::nn::Module& module, NamedTensors tensors, const std::filesystem::path& origin) {
  std::vector<std::string> faults;
  std::set<at::ScalarType> weight_types;
  for (const auto& [name, target] : state_of(module)) {
    const auto found = tensors.extract(name);
    if (found.empty()) {
      // Only a counter, which older files lack.
      if (!name.ends_with("num_batches_tracked")) faults.push_back(fmt::format("{} is missing", name));
    } else if (found.mapped().sizes() != target.sizes()) {
      faults.push_back(
          fmt::format("{} has shape {}, not {}", name, found.mapped().sizes().vec(), target.sizes().vec()));
    } else if (!std::isfinite(found.mapped().to(at::kFloat).sum().item<float>())) {
      faults.push_back(fmt::format("{} holds numbers that are not finite", name));
    } else {
      target.copy_(found.mapped());
      if (target.is_floating_point()) weight_types.insert(found.mapped().scalar_type());
    }
  }
  // A deeper network of the same family has all of a shallower one's names. What is of another type than
  // the weights, such as a table of indices, is no such layer.
  for (const auto& [name, tensor] : tensors) {
    if (weight_types.contains(tensor.scalar_type()))
      faults.push_back(fmt::format("{} has no place in the network", name));
  }
  if (faults.empty()) return;

  constexpr size_t most_shown = 5;
  const size_t count = faults.size();
  if (count > most_shown) {
    faults.resize(most_shown);
    faults.push_back(fmt::format("and {} more", count - most_shown));
  }
  throw Error(fmt::format("The weights in {} do not fit the network. Check --encoder.\n  {}", origin.string(),
                          fmt::join(faults, "\n  ")));
}

void load_encoder(Encoder& encoder, const std::filesystem::path& file) {
  const StoredFile contents = read_with_shared(file);
  const NamedTensors all = to_torch(contents.tensors);
  NamedTensors tensors = under("encoder.", all);
  if (tensors.empty()) tensors = under(member_prefix(0) + "encoder.", all);
  // transformers has names of its own that begin so, but neither a head nor our metadata.
  if (tensors.empty() || !(all.contains("head.weight") || contents.metadata.contains("format_version"))) {
    const NamedTensors own = state_of(encoder);
    tensors = all;
    std::erase_if(tensors, [&](const auto& named) {
      const std::string& name = named.first;
      return !own.contains(name) &&
             (name.starts_with("fc.") || name.starts_with("classifier.") || name.starts_with("head."));
    });
  }
  for (const auto& [name, target] : state_of(encoder)) {
    if (tensors.contains(name)) tensors[name] = with_channels_of(target, tensors[name]);
    if (!contents.unread_types.contains(name) || name.ends_with("num_batches_tracked")) continue;
    throw Error(fmt::format("{} holds {} as numbers of type {}. Save the weights as F32, F16 or BF16.", file.string(),
                            name, contents.unread_types.at(name)));
  }
  load_state(encoder, std::move(tensors), file);
}

}  // namespace mri
