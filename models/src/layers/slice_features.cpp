#include "models/internal/layers/slice_features.h"

#include <ATen/ATen.h>

#include <span>

#include "mri/base/error.h"
#include "mri/models/pooling.h"

namespace mri {

// In float32, since a sum in bf16 stops growing at 256.
at::Tensor pooled_maps(const std::string& pooling, const at::Tensor& maps) {
  // Reducing this view hands back a channels-last gradient.
  const at::Tensor cells = maps.permute({0, 2, 3, 1}).flatten(1, 2).to(at::kFloat);
  if (pooling == "max") return std::get<0>(cells.max(1));
  if (pooling == "mean") return cells.mean(1);
  throw Error("--spatial-pooling layout needs the slices beside their maps.");
}

std::vector<FeatureKind> layout_features(const std::vector<at::Tensor>& stages, const at::Tensor& slices,
                                         bool pools_centre) {
  const auto lean = [](const at::Tensor& lines) {
    const int64_t count = lines.size(1);
    return (lines * ((at::arange(count, lines.options()) * 2 + 1) / count - 1).unsqueeze(1)).mean(1);
  };
  const at::Tensor cells = stages.back().permute({0, 2, 3, 1}).to(at::kFloat);
  std::vector<FeatureKind> kinds = {{pooled_maps("mean", stages.back())},
                                    {pooled_maps("max", stages.back())},
                                    {lean(cells.mean(1)), Sidedness::turns_sign},
                                    {lean(cells.mean(2))}};
  // Edges and textures carry over from photographs better than objects do.
  for (const char* pooling : {"mean", "max"}) {
    std::vector<at::Tensor> early;
    for (const at::Tensor& maps : std::span(stages).first(stages.size() - 1))
      early.push_back(pooled_maps(pooling, maps));
    if (!early.empty()) kinds.push_back({at::cat(early, 1)});
  }
  std::ranges::move(grey_features(slices), std::back_inserter(kinds));
  if (!pools_centre) return kinds;
  // A scan is aimed at what is in question, and the walls of the body win most maxima.
  for (const char* pooling : {"mean", "max"}) {
    std::vector<at::Tensor> middles;
    for (const at::Tensor& maps : std::span(stages).first(std::max<size_t>(1, stages.size() - 1))) {
      const int64_t side = maps.size(2), rim = side / 4;
      middles.push_back(pooled_maps(pooling, maps.slice(2, rim, side - rim).slice(3, rim, side - rim)));
    }
    kinds.push_back({at::cat(middles, 1)});
  }
  return kinds;
}

std::vector<Classifier::FeatureRange> layout_ranges(const Encoder& encoder, bool pools_centre) {
  std::vector<at::Tensor> stages;
  for (const int64_t width : encoder.stage_widths()) stages.push_back(at::zeros({1, width, 1, 1}));
  std::vector<Classifier::FeatureRange> ranges;
  int64_t first = 0;
  for (const auto& [values, sidedness] : layout_features(stages, at::zeros({1, 1, 1, 1}), pools_centre))
    ranges.push_back({std::exchange(first, first + values.size(1)), values.size(1), sidedness});
  return ranges;
}

at::Tensor layout_of_stacks(const at::Tensor& features, const Batch& batch, int64_t unit, int64_t cosines) {
  std::vector parts = {sum_by_stack(features, batch.owners, batch.depths) * (batch.slice_mm / unit).unsqueeze(1),
                       max_by_stack(features, batch.owners, batch.depths)};
  for (const at::Tensor& wave : cosines_along_stacks(cosines, batch.owners, batch.depths).split(1, 1))
    parts.push_back(mean_by_stack(features * wave, batch.owners, batch.depths));
  return at::cat(parts, 1);
}

}  // namespace mri
