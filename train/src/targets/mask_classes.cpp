#include "train/src/targets/mask_classes.h"

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "batching/internal/slice_store.h"
#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {

std::vector<std::string> class_names(const Dataset& dataset) {
  std::vector<std::string> names(dataset.mask_values.size());
  std::ranges::transform(dataset.mask_values, names.begin(), [](int value) { return std::to_string(value); });
  for (size_t index = 0; index < dataset.mask_names.size(); ++index) {
    if (!dataset.mask_names[index].empty()) names[index] = dataset.mask_names[index];
  }
  return names;
}

std::vector<int64_t> masked_series(const Dataset& dataset) {
  std::vector<int64_t> series;
  for (int64_t one = 0; one < std::ssize(dataset.manifest.series); ++one) {
    if (dataset.mask_series.empty() ? one == 0
                                    : find_name(dataset.mask_series, dataset.manifest.series[one]).has_value())
      series.push_back(one);
  }
  return series;
}

std::vector<std::string> mask_columns(const Dataset& dataset) {
  std::vector<std::string> columns;
  for (const int64_t series : masked_series(dataset)) {
    const std::string prefix = dataset.mask_series.size() > 1 ? dataset.manifest.series[series] + '_' : "";
    for (const MaskRegion& region : scored_regions(dataset)) columns.push_back(prefix + region.name);
  }
  return columns;
}

std::vector<int> classes_named(const std::vector<std::string>& words, const Dataset& dataset) {
  std::vector<int> values;
  if (words == std::vector<std::string>{"none"}) return values;
  const std::vector<std::string> names = class_names(dataset);
  for (const std::string& word : words) {
    size_t place = std::ranges::find(dataset.mask_values, parse_number(word).value_or(0)) - dataset.mask_values.begin();
    if (place == names.size()) place = find_name(names, word).value_or(place);
    if (place == names.size())
      throw Error(
          fmt::format("--largest-piece names {}. Use none, or some of {}.", shown(word), fmt::join(names, ", ")));
    values.push_back(dataset.mask_values[place]);
  }
  return values;
}

std::vector<MaskRegion> scored_regions(const Dataset& dataset) {
  std::vector<MaskRegion> all;
  for (const std::string& name : class_names(dataset)) all.push_back({name, {dataset.mask_values[all.size()]}});
  all.insert(all.end(), dataset.mask_regions.begin(), dataset.mask_regions.end());
  return all;
}

at::Tensor members_of(const std::vector<MaskRegion>& regions, const Dataset& dataset) {
  std::vector<float> members;
  for (const MaskRegion& region : regions) {
    members.push_back(0);
    for (const int value : dataset.mask_values)
      members.push_back(static_cast<float>(std::ranges::count(region.values, value)));
  }
  return at::tensor(members).view({std::ssize(regions), 1 + std::ssize(dataset.mask_values)});
}

bool is_annotated(const MaskRegion& region, const StackMask& mask, const Dataset& dataset) {
  const std::vector<int>& values = dataset.mask_values;
  return mask.stack.depth > 0 && std::ranges::all_of(region.values, [&](int value) {
           return mask.annotates(std::ranges::find(values, value) - values.begin());
         });
}

at::Tensor offsets_for_undrawn(const Dataset& dataset, int exam) {
  const int64_t stacks = dataset.series_are_channels ? 1 : std::ssize(dataset.manifest.series);
  std::vector<float> offsets;
  for (int64_t series = 0; series < stacks; ++series) {
    const StackMask mask = mask_of(dataset, exam, series);
    offsets.push_back(0);
    for (size_t number = 0; number < dataset.mask_values.size(); ++number)
      offsets.push_back(mask.annotates(number) ? 0 : -1e4F);
  }
  return at::tensor(offsets).view({stacks, -1});
}

}  // namespace mri
