#include "train/src/inference/case_view.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/internal/png.h"
#include "train/src/inference/pictures.h"
#include "train/src/options/heads.h"
#include "train/src/targets/mask_classes.h"
#include "train/src/targets/table_parts.h"
#include "volumes/internal/cache/entry.h"
#include "volumes/internal/dataset/given_masks.h"
#include "volumes/internal/prepare/regrid.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// A mask on its scan's grid as it lies over the prepared stack, with `values` numbered from 1.
at::Tensor over_prepared(const LabelMap& map, const CachedStack& stack, const std::vector<int>& values) {
  const Affine to_source = entry_of(stack).provenance.to_source;
  const at::Tensor own = at::from_blob(const_cast<int16_t*>(map.values.data()), {std::ssize(map.values)}, at::kShort);
  const at::Tensor columns = at::arange(stack.size, at::kDouble), rows = columns.unsqueeze(1);
  at::Tensor numbers = at::zeros({stack.depth, stack.size, stack.size}, at::kByte);
  for (int64_t slice = 0; slice < stack.depth; ++slice) {
    at::Tensor voxel = at::zeros({}, at::kLong), inside = at::ones({}, at::kBool);
    for (int axis = 2; axis >= 0; --axis) {
      const auto& line = to_source.at(axis);
      const int64_t count = map.grid.shape.at(axis);
      const at::Tensor index =
          (line[0] * columns + line[1] * rows + (line[2] * static_cast<double>(slice) + line[3] + 0.5))
              .floor()
              .to(at::kLong);
      inside = inside & (index >= 0) & (index < count);
      voxel = voxel * count + index.clamp(0, count - 1);
    }
    const at::Tensor found = own.take(voxel);
    for (int64_t number = 0; number < std::ssize(values); ++number)
      numbers[slice].masked_fill_(inside & (found == values[number]), number + 1);
  }
  return numbers;
}

// Of a prepared (column, row, slice), as a step if `weight` is 0 and as a place if it is 1.
Point in_patient(const Provenance& from, const Point& prepared, double weight) {
  const auto apply = [&](const Affine& affine, const Point& point) {
    Point moved{};
    for (size_t axis = 0; axis < 3; ++axis)
      moved[axis] = affine[axis][0] * point[0] + affine[axis][1] * point[1] + affine[axis][2] * point[2] +
                    affine[axis][3] * weight;
    return moved;
  };
  return apply(from.source.affine, apply(from.to_source, prepared));
}

size_t main_axis(const Point& step) {
  return std::ranges::max_element(step, {}, [](double part) { return std::abs(part); }) - step.begin();
}

std::string letter_for(size_t axis, double sign) { return {(sign > 0 ? "RAS" : "LPI")[axis]}; }

// The patient's directions at the left, the top, the right and the bottom of a slice, which may have been mirrored.
Cells sides_of(const Provenance& from) {
  Cells sides;
  for (const Point& way : {Point{-1, 0, 0}, Point{0, -1, 0}, Point{1, 0, 0}, Point{0, 1, 0}}) {
    const Point step = in_patient(from, way, 0);
    sides.push_back(from.source.has_orientation ? letter_for(main_axis(step), step[main_axis(step)]) : "");
  }
  return sides;
}

// Viewers number slices differently, and all show the position.
std::string place_of(const Provenance& from, const CachedStack& stack, int64_t slice) {
  std::string text = fmt::format("slice {} of {}", index_in_scan(from, slice) + 1, stack.depth);
  if (!from.source.has_orientation || !from.source.has_spacing) return text;
  const size_t axis = main_axis(in_patient(from, {0, 0, 1}, 0));
  const double middle = (stack.size - 1) / 2.0,
               at = in_patient(from, {middle, middle, static_cast<double>(slice)}, 1)[axis];
  return text + fmt::format("\n{} {:.1f} mm", letter_for(axis, at + 0.05), std::abs(at));
}

std::string address_of(const at::Tensor& greys) { return data_uri(as_png(greys / 255)); }

// From 0 to 255 in `steps`, since fewer pack smaller.
at::Tensor in_steps(const at::Tensor& shares, int64_t side, double steps) {
  return ((at::adaptive_avg_pool2d(shares.unsqueeze(0), {side, side})[0] * steps).round() * (255 / steps)).round();
}

}  // namespace

CaseView::CaseView(const Dataset& dataset, int exam)
    : dataset_(dataset), exam_(exam), interest_(dataset.stacks[exam].size()) {}

void CaseView::put(const std::string& name, const std::string& kind, size_t series, const at::Tensor& values) {
  auto layer = std::ranges::find(layers_, name, &Layer::name);
  if (layer == layers_.end()) layer = layers_.insert(layer, {name, kind, std::vector<at::Tensor>(interest_.size())});
  if (dataset_.series_are_channels) std::ranges::fill(layer->by_series, values);
  layer->by_series[series] = values;
}

void CaseView::add_heat(const std::string& name, const Evidence& evidence) {
  for (const auto& [series, own] : evidence_by_stack(evidence, dataset_, exam_)) {
    put(name, "heat", series, (255 * own.heat).round().to(at::kByte));
    if (!interest_[series].defined()) interest_[series] = own.shares;
  }
}

void CaseView::add_mask(int64_t series, const LabelMap& predicted) {
  const CachedStack& stack = dataset_.stacks[exam_][series];
  const at::Tensor ours = over_prepared(predicted, stack, dataset_.mask_values);
  at::Tensor telling = ours > 0;
  if (const std::optional<LabelMap> truth = given_mask(dataset_, exam_, series)) {
    const at::Tensor theirs = over_prepared(*truth, stack, dataset_.mask_values);
    put("True mask", "true", series, theirs);
    const at::Tensor differs = (ours != theirs) & (over_prepared(*truth, stack, {unknown_voxel}) == 0);
    if (differs.any().item<bool>()) telling = differs;
  }
  put("Predicted mask", "predicted", series, ours);
  interest_[series] = telling.sum({1, 2}).to(at::kFloat);
}

Json CaseView::series_as_json(size_t series, int64_t side, double share) const {
  const CachedStack& stack = dataset_.stacks[exam_][series];
  const Provenance from = entry_of(stack).provenance;
  const at::Tensor& interest = interest_[dataset_.series_are_channels ? 0 : series];
  const int64_t key =
      interest.defined() && interest.max().item<float>() > 0 ? interest.argmax().item<int64_t>() : stack.depth / 2;
  const int64_t count = std::clamp<int64_t>(std::llround(share * stack.depth), 1, stack.depth);
  const int64_t first = std::clamp<int64_t>(key - count / 2, 0, stack.depth - count);
  const at::Tensor nearest = ((at::arange(side) * 2 + 1) * stack.size).floor_divide(2 * side);
  std::vector<Json> slices;
  for (int64_t slice = first; slice < first + count; ++slice) {
    Cells layers;
    for (const auto& [name, kind, by_series] : layers_) {
      at::Tensor values = by_series[series].defined() ? by_series[series][slice] : at::Tensor();
      if (values.defined())
        values = kind == "heat" ? in_steps(values / 255.0, std::min<int64_t>(side, std::max<int64_t>(64, side / 2)), 15)
                                : values.index_select(0, nearest).index_select(1, nearest);
      layers.push_back(values.defined() && values.any().item<bool>() ? address_of(values) : "");
    }
    slices.push_back({{"picture", address_of(in_steps(greys_of(stack, slice), side, 63))},
                      {"place", place_of(from, stack, slice)},
                      {"layers", layers}});
  }
  const bool is_reversed = index_in_scan(from, 0) > 0;
  if (is_reversed) std::ranges::reverse(slices);
  return {{"name", dataset_.manifest.series[series]},
          {"sides", sides_of(from)},
          {"key", is_reversed ? first + count - 1 - key : key - first},
          {"slices", slices}};
}

Json CaseView::as_json(int64_t most_pixels) const {
  constexpr int64_t least_side = 128;
  const std::vector<CachedStack>& stacks = dataset_.stacks[exam_];
  int64_t size = 0;
  double for_each_slice = 0;
  for (const CachedStack& stack : stacks) {
    size = std::max<int64_t>(size, stack.depth > 0 ? stack.size : 0);
    for_each_slice += stack.depth;
  }
  for_each_slice = static_cast<double>(most_pixels) / for_each_slice;
  const int64_t side = std::min(size, std::max(least_side, static_cast<int64_t>(std::sqrt(for_each_slice))));

  Json view = {{"series", Json::array()}, {"first", 0}, {"layers", Json::array()}, {"classes", Json::array()}};
  float highest = 0;
  for (size_t series = 0; series < stacks.size(); ++series) {
    if (stacks[series].depth == 0) continue;
    if (const float own = interest_[series].defined() ? interest_[series].max().item<float>() : 0; own > highest) {
      highest = own;
      view["first"] = view["series"].size();
    }
    view["series"].push_back(series_as_json(series, side, for_each_slice / static_cast<double>(side * side)));
  }
  const bool has_masks = std::ranges::count(layers_, "predicted", &Layer::kind) > 0;
  for (const Layer& layer : layers_) {
    // Heat would cover masks, or other heat.
    const bool is_on = has_masks ? layer.kind != "heat" : view["layers"].empty();
    view["layers"].push_back({{"name", layer.name}, {"kind", layer.kind}, {"on", is_on}});
  }
  for (const std::string& name : has_masks ? class_names(dataset_) : Cells())
    view["classes"].push_back(class_in_words(name));
  if (view["classes"].size() == 1 && is_digits(class_names(dataset_).front())) view["classes"].clear();
  return view;
}

std::string note_on_heat(const ModelDescription& model) {
  if (model.mask_classes > 0)
    return "This model reads its labels from what it segments, so the heat map is its probability of any class.";
  return fmt::format(
      "The heat map ({}) shows what spoke for the finding, with yellow the strongest. Every exam has such a place, "
      "even one that is called negative.",
      model.blended.empty() && !has_layout(model.spatial_pooling) ? "Grad-CAM, sharpened by the input's gradient"
                                                                  : "the input's gradient");
}

}  // namespace mri
