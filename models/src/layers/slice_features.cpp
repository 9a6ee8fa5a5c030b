#include "models/internal/layers/slice_features.h"

#include <ATen/ATen.h>

#include "mri/base/error.h"

namespace mri {
namespace {

// Stored models depend on it.
constexpr int64_t thumbnail_side = 16;

}  // namespace

// In float32, since a sum in bf16 stops growing at 256.
at::Tensor slice_features(const std::string& pooling, const at::Tensor& maps, const at::Tensor& slices) {
  // Reducing this view hands back a channels-last gradient.
  const at::Tensor cells = maps.permute({0, 2, 3, 1}).to(at::kFloat), in_a_row = cells.flatten(1, 2);
  if (pooling == "max") return std::get<0>(in_a_row.max(1));
  if (pooling == "mean") return in_a_row.mean(1);
  if (!slices.defined()) throw Error("--spatial-pooling layout needs the slices beside their maps.");
  const auto lean = [](const at::Tensor& lines) {
    const int64_t count = lines.size(1);
    return (lines * ((at::arange(count, lines.options()) * 2 + 1) / count - 1).unsqueeze(1)).mean(1);
  };
  const at::Tensor grey = slices.narrow(1, slices.size(1) / 2, 1).to(at::kFloat);
  return at::cat({in_a_row.mean(1), std::get<0>(in_a_row.max(1)), lean(cells.mean(1)), lean(cells.mean(2)),
                  at::adaptive_avg_pool2d(grey, {thumbnail_side, thumbnail_side}).flatten(1)},
                 1);
}

std::vector<int64_t> kinds_of_feature(const std::string& pooling, int64_t channels) {
  if (pooling != "layout") return {channels};
  return {channels, channels, 2 * channels, thumbnail_side * thumbnail_side};
}

}  // namespace mri
