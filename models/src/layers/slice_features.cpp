#include "models/internal/layers/slice_features.h"

#include <ATen/ATen.h>

#include <span>

#include "mri/base/error.h"

namespace mri {

// In float32, since a sum in bf16 stops growing at 256.
at::Tensor pooled_maps(const std::string& pooling, const at::Tensor& maps) {
  // Reducing this view hands back a channels-last gradient.
  const at::Tensor cells = maps.permute({0, 2, 3, 1}).flatten(1, 2).to(at::kFloat);
  if (pooling == "max") return std::get<0>(cells.max(1));
  if (pooling == "mean") return cells.mean(1);
  throw Error("--spatial-pooling layout needs the slices beside their maps.");
}

std::vector<FeatureKind> layout_features(const std::vector<at::Tensor>& stages, const at::Tensor& slices) {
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
  return kinds;
}

}  // namespace mri
