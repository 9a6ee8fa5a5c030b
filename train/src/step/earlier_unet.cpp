#include "train/src/step/earlier_unet.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "models/internal/files/safetensors.h"
#include "models/internal/files/weights.h"
#include "mri/base/config.h"
#include "mri/train/config.h"
#include "mri/train/target_kinds.h"
#include "volumes/internal/masks/classes.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

constexpr std::string_view stem_weight = "stem.conv.weight";

// What begins the tensors' names of each network among the members and stages.
std::vector<std::string> networks_in(const NamedTensors& tensors) {
  std::vector<std::string> prefixes;
  for (const auto& [name, tensor] : tensors) {
    if (name.ends_with(stem_weight) && !name.starts_with("encoder."))
      prefixes.push_back(name.substr(0, name.size() - stem_weight.size()));
  }
  return prefixes;
}

// The series that are its channels, and after them what a cascade's fine stage also sees.
std::vector<std::string> channel_names(const FitOptions& options, const std::string& network) {
  std::vector<std::string> names(options.model.adjacent ? 3 : 1, "?");
  if (options.data.series.size() > 1 && options.data.mask_series.empty()) names = options.data.series;
  if (network.ends_with("fine.")) names.emplace_back();
  return names;
}

// [ours, theirs]. Where no series is shared, each new one is seen as the earlier ones were together.
at::Tensor channel_shares(const std::vector<std::string>& ours, const std::vector<std::string>& theirs) {
  at::Tensor same = at::zeros({std::ssize(ours), std::ssize(theirs)}), any = same.clone();
  for (int64_t one = 0; one < same.size(0); ++one) {
    for (int64_t other = 0; other < same.size(1); ++other) {
      any[one][other] = ours[one].empty() == theirs[other].empty();
      same[one][other] =
          name_key(ours[one]) == name_key(theirs[other]) && (ours[one] != "?" || (one == other && ours == theirs));
    }
  }
  const bool shares_series = same.slice(0, 0, std::ssize(ours) - std::ranges::count(ours, "")).any().item<bool>();
  return shares_series ? same : any / any.sum(0).clamp_min(1);
}

std::vector<std::string> labels_with_background(const FitOptions& options) {
  std::vector<std::string> labels = {""};
  for (const MaskClass& one : one_for_each_value(parse_mask_classes(options.data.classes_of_masks())))
    labels.push_back(one.label());
  return labels;
}

}  // namespace

std::optional<FitOptions> earlier_unet_in(const std::filesystem::path& file) {
  if (!is_regular_file(file) || file.extension() != ".safetensors") return std::nullopt;
  Metadata metadata = read_stored_metadata(file);
  if (!metadata.contains("format_version") || !metadata.contains("config")) return std::nullopt;
  FitOptions options;
  apply_config(metadata["config"], file, describe_model_file(options, target_choices()));
  return options.model.widths.empty() ? std::nullopt : std::optional(options);
}

void load_earlier_unet(Model& model, const FitOptions& options, const std::filesystem::path& file) {
  const FitOptions earlier = earlier_unet_in(file).value();
  const NamedTensors stored = to_torch(read_stored(file).tensors), state = state_of(model);
  const std::vector<std::string> sources = networks_in(stored), classes = labels_with_background(options),
                                 earlier_classes = labels_with_background(earlier);
  std::map<bool, size_t> turns;
  for (const std::string& network : networks_in(state)) {
    const bool is_coarse = network.ends_with("coarse.");
    std::vector<std::string> alike;
    std::ranges::copy_if(sources, std::back_inserter(alike),
                         [&](const std::string& own) { return own.ends_with("coarse.") == is_coarse; });
    if (alike.empty()) alike = sources;
    const size_t turn = turns[is_coarse]++;
    const std::string& source = alike.at(turn % alike.size());
    const NamedTensors theirs = under(source, stored);
    for (const auto& [name, target] : under(network, state)) {
      if (!name.starts_with("stem.") && !name.starts_with("down") && !name.starts_with("up") &&
          !name.starts_with("stage"))
        continue;
      if (!theirs.contains(name) && name.ends_with("num_batches_tracked")) continue;
      at::Tensor own = theirs.contains(name) ? theirs.at(name) : at::Tensor();
      if (own.defined() && name.find(".head.") != std::string::npos &&
          own.sizes().slice(1) == target.sizes().slice(1)) {
        for (int64_t number = 0; number < target.size(0); ++number) {
          if (const auto place = find_name(earlier_classes, classes.at(number)))
            target[number].copy_(own[static_cast<int64_t>(*place)]);
        }
        continue;
      }
      if (own.defined() && own.dim() == 4) {
        const at::Tensor shares = name == stem_weight
                                      ? channel_shares(channel_names(options, network), channel_names(earlier, source))
                                      : at::Tensor();
        if (shares.defined())
          own = at::einsum("ab,onbyx->onayx", {shares, own.unflatten(1, {-1, shares.size(1)})}).flatten(1, 2);
        // Neighbouring slices come and go with the spacing.
        if (own.size(1) == 3 * target.size(1)) own = own.unflatten(1, {3, -1}).sum(1);
        if (3 * own.size(1) == target.size(1)) own = at::constant_pad_nd(own, {0, 0, 0, 0, own.size(1), own.size(1)});
      }
      if (!own.defined() || own.sizes() != target.sizes()) {
        throw Error(fmt::format(
            "The U-Net in {} has other levels, as at {}. Leave out --widths and --unet-norm, which it brings.",
            file.string(), name));
      }
      // Members that share an earlier one would stay equal, without a little of their own random weights.
      target.copy_(turn >= alike.size() && own.dim() == 4 ? own + 0.2 * target : own);
    }
  }
}

}  // namespace mri
