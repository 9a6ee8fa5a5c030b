// Stored models depend on every number here.

#include "models/internal/networks/focal_pooling.h"

#include <ATen/ATen.h>

#include <numbers>
#include <numeric>
#include <span>

#include "models/internal/fusion/side_by_side.h"
#include "models/internal/layers/layers.h"

namespace mri {
namespace {

// Spots are found on a grid of half the slices' side, and these are their scales there. Cells are twice as wide.
constexpr std::array spot_deviations = {1.0, 1.75, 3.0, 5.0, 8.0};
constexpr int64_t focal_cell = 4, spot_sizes = 4, spot_places = 4, spot_signs = 2;

int64_t count_priors(const ModelDescription& model) { return model.compares_series ? 3 : 2; }

at::Tensor at_side(const at::Tensor& maps, int64_t side) {
  const int64_t factor = maps.size(-1) / side;
  if (factor * side != maps.size(-1)) return at::adaptive_avg_pool2d(maps, {side, side});
  return factor == 1 ? maps : at::avg_pool2d(maps, factor);
}

at::Tensor from_middle(int64_t count, const at::Tensor& like) {
  return (at::arange(count, like.options()) * 2 + 1) / count - 1;
}

// Matrices that blur a line, and take its first and second derivative at that scale.
struct LineFilters {
  at::Tensor blur, slope, curve;
};

LineFilters line_filters(int64_t count, const at::Tensor& deviation) {
  const at::Tensor place = at::arange(count, deviation.options()), apart = (place.unsqueeze(1) - place) / deviation;
  // The floor keeps denormal numbers out, which are slow.
  const at::Tensor blur = (-0.5 * apart.square()).clamp_min(-25).softmax(1);
  const auto blind_to_level = [&](const at::Tensor& factor) { return blur * (factor - (blur * factor).sum(1, true)); };
  return {blur, blind_to_level(apart), blind_to_level(apart.square())};
}

LineFilters line_filters(int64_t count, double deviation, const at::Tensor& like) {
  return line_filters(count, at::full({}, deviation, like.options()));
}

// [depth, scales * signs, cells, cells]: the weakest curvature where all agree, so that edges and vessels do not
// count. `step` is from one slice to the next, in pixels. Thick slices say nothing of the curvature across them.
at::Tensor spots_in(const at::Tensor& greys, const at::Tensor& step) {
  const at::Tensor thinness = ((3 - step) / 1.5).clamp(0, 1);
  const auto across = [&](const at::Tensor& filter) { return filter.mm(greys.flatten(1)).view_as(greys); };
  std::vector<at::Tensor> spots;
  for (const double deviation : spot_deviations) {
    const auto [blur, slope, curve] = line_filters(greys.size(1), deviation, greys);
    const LineFilters deep = line_filters(greys.size(0), (2 * deviation / step).clamp_min(0.3));
    const at::Tensor smooth = across(deep.blur);
    const at::Tensor down = curve.matmul(smooth).matmul(blur.t()), along = blur.matmul(smooth).matmul(curve.t());
    const at::Tensor twist = slope.matmul(smooth).matmul(slope.t());
    const at::Tensor through = blur.matmul(across(deep.curve)).matmul(blur.t());
    const at::Tensor mean = (down + along) / 2, spread = ((down - along).square() / 4 + twist.square()).sqrt();
    const at::Tensor flat = at::stack({-mean - spread, mean - spread}, 1).relu();
    const at::Tensor solid = flat.minimum(at::stack({-through, through}, 1).relu());
    spots.push_back(at::max_pool2d(flat.lerp(solid, thinness), 2));
  }
  return at::cat(spots, 1);
}

at::Tensor against_peak(const at::Tensor& maps) { return maps / (maps.amax({0, 2, 3}, true) + 1e-4); }

// [depth, 1, cells, cells]: where one series is not a straight line of another, as where a heart moves or a lesion
// enhances. Slices are paired by their places in the stacks.
at::Tensor difference_of(const at::Tensor& greys, const at::Tensor& other_stack) {
  const int64_t depth = greys.size(0), cells = greys.size(1) / 2;
  const at::Tensor pairs =
      ((at::arange(depth, greys.options().dtype(at::kLong)) * 2 + 1) * other_stack.size(0)).div(2 * depth, "floor");
  const at::Tensor paired = other_stack.index_select(0, pairs), own = greys - greys.mean(),
                   other = paired - paired.mean();
  const at::Tensor rest = own - other * ((own * other).mean() / (other.square().mean() + 1e-8));
  const at::Tensor blur = line_filters(cells, static_cast<double>(cells) / 12, greys).blur;
  return blur.matmul(at_side(rest.square().unsqueeze(1), cells)).matmul(blur.t());
}

// [depth, priors, cells, cells]: where to believe a spot. The fat under the skin is the brightest thing in most scans,
// and a scan is aimed at what is in question.
at::Tensor priors_for(const at::Tensor& greys, const at::Tensor& other_stack) {
  const int64_t cells = greys.size(1) / 2;
  const at::Tensor line = from_middle(cells, greys);
  const at::Tensor middle = ((line.square() + line.square().unsqueeze(1)) / -0.72).exp();
  // What lies beyond the field counts as air.
  const at::Tensor near = (-32 * (line.unsqueeze(1) - line).square()).clamp_min(-25).exp(),
                   blur = near / near.sum(1).max();
  const at::Tensor body = (10 * at_side(greys.unsqueeze(1), cells) - 0.5).clamp(0, 1);
  const at::Tensor inner = blur.matmul(body).matmul(blur.t()).clamp_min(1e-2).pow(3);
  std::vector priors = {inner * middle, inner.square()};
  if (other_stack.defined()) priors.push_back(against_peak(difference_of(greys, other_stack) * middle));
  return at::cat(priors, 1);
}

Classifier::Focus focus_of_stack(const at::Tensor& spots, const at::Tensor& priors, const at::Tensor& slice_mm) {
  const int64_t depth = spots.size(0);
  const at::Tensor believed = (priors.unsqueeze(2) * spots.unsqueeze(1)).flatten(1, 2).clamp_min(1e-8);
  const auto total = [](const at::Tensor& maps) { return maps.sum({0, 2, 3}); };
  const auto to_sum_of_one = [&](const at::Tensor& maps) { return maps / (total(maps) + 1e-3).view({-1, 1, 1}); };
  const at::Tensor strong = against_peak(believed).clamp_min(1e-4).square().square();
  const at::Tensor weights = to_sum_of_one(strong), sharp = to_sum_of_one(strong.square());
  const at::Tensor line = from_middle(spots.size(2), spots), squares = believed.square();
  const at::Tensor along_stack = ((from_middle(depth, spots) + 1) * (std::numbers::pi / 2)).cos().view({-1, 1, 1, 1});
  const at::Tensor measures = at::stack(
      {believed.amax({0, 2, 3}), total(sharp * spots.repeat({1, priors.size(1), 1, 1})),
       (total(squares.square()) * slice_mm).pow(0.25), (total(squares) * slice_mm).sqrt(), total(sharp * line),
       total(sharp * line.unsqueeze(1)), total(sharp * line.abs()), total(sharp * along_stack)},
      1);
  return {weights, measures.expand({depth, -1, -1}) / depth};
}

template <class Stage>
std::span<const Stage> early_stages(const std::vector<Stage>& stages) {
  return std::span(stages).first(std::max<size_t>(1, stages.size() - 1));
}

}  // namespace

Classifier::Focus find_focus(const Batch& batch, const ModelDescription& model) {
  const at::NoGradGuard no_grad;
  const int64_t size = batch.slices.size(2), cells = (size + focal_cell - 1) / focal_cell;
  const at::Tensor depths = batch.depths.cpu();
  std::vector<int64_t> counts(depths.const_data_ptr<int64_t>(), depths.const_data_ptr<int64_t>() + depths.size(0));
  counts.push_back(batch.slices.size(0) - std::reduce(counts.begin(), counts.end()));  // the filler
  const at::Tensor middle = batch.slices.select(1, batch.slices.size(1) / 2).to(at::kFloat);
  const std::vector<at::Tensor> stacks = at_side(rescaled(middle, {}), 2 * cells).split_with_sizes(counts);

  const int64_t maps = count_priors(model) * std::ssize(spot_deviations) * spot_signs;
  const Classifier::Focus focus{at::zeros({middle.size(0), maps, cells, cells}, middle.options()),
                                at::zeros({middle.size(0), maps, spot_sizes + spot_places}, middle.options())};
  const std::vector<at::Tensor> weights = focus.weights.split_with_sizes(counts),
                                measures = focus.measures.split_with_sizes(counts);
  side_by_side(depths.size(0), middle.device(), [&](int64_t stack) {
    if (counts[stack] == 0) return;
    const int64_t next = stack - stack % model.series + (stack + 1) % model.series;
    const at::Tensor other = model.compares_series ? stacks[counts[next] > 0 ? next : stack] : at::Tensor();
    // A file without sizes claims cubes. Few slices of a wide field are thick all the same.
    const at::Tensor step = (batch.slice_mm[stack] / model.pixel_mm)
                                .clamp_min(0.5 * static_cast<double>(size) / static_cast<double>(counts[stack]));
    const Classifier::Focus own =
        focus_of_stack(spots_in(stacks[stack], step), priors_for(stacks[stack], other), batch.slice_mm[stack]);
    weights[stack].copy_(own.weights);
    measures[stack].copy_(own.measures);
  });
  return focus;
}

at::Tensor focal_features(const Classifier::Focus& focus, const std::vector<at::Tensor>& stages,
                          const at::Tensor& slices) {
  const int64_t cells = focus.weights.size(2);
  const at::Tensor greys = rescaled(slices.narrow(1, slices.size(1) / 2, 1).to(at::kFloat), {}).contiguous();
  std::vector all = {at::pixel_unshuffle(at_side(greys, focal_cell * cells), focal_cell)};
  std::ranges::copy(early_stages(stages), std::back_inserter(all));
  std::vector parts = {focus.measures};
  for (const at::Tensor& maps : all) {
    const int64_t side = maps.size(2);
    const at::Tensor weights = at_side(focus.weights, side).flatten(2) * (cells * cells) / (side * side);
    // What sets a spot apart from the rest of its slice.
    parts.push_back((weights - weights.mean(2, true)).bmm(maps.permute({0, 2, 3, 1}).flatten(1, 2).to(at::kFloat)));
  }
  return at::cat(parts, 2).flatten(1);
}

std::vector<at::Tensor> focal_kinds(const Encoder& encoder, const ModelDescription& model) {
  const std::vector<int64_t> stages = encoder.stage_widths();
  std::vector widths = {spot_sizes, spot_places, focal_cell * focal_cell};
  std::ranges::copy(early_stages(stages), std::back_inserter(widths));
  const int64_t scales = std::ssize(spot_deviations), width = std::reduce(widths.begin(), widths.end());
  const at::Tensor places =
      at::arange(count_priors(model) * scales * spot_signs * width).view({-1, scales, spot_signs, width});
  std::vector<at::Tensor> kinds;
  for (const at::Tensor& spots : places.transpose(1, 2).flatten(0, 1).unbind()) {
    for (const at::Tensor& kind : spots.split_with_sizes(widths, 1)) kinds.push_back(kind.flatten());
  }
  return kinds;
}

}  // namespace mri
