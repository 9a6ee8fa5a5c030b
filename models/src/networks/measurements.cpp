#include "models/internal/networks/measurements.h"

#include <ATen/ATen.h>

namespace mri {

at::Tensor measurements_of(const at::Tensor& ml) {
  constexpr int64_t most_paired = 6;
  // Bounded, unlike a quotient, and a half where both are absent.
  const auto share = [](const at::Tensor& part, const at::Tensor& rest) {
    return (part + 1e-6) / (part + rest + 2e-6);
  };
  std::vector<at::Tensor> parts = {ml};
  const at::Tensor totals = ml.sum(2, /*keepdim=*/true);
  if (ml.size(2) > 1) parts.push_back(totals);
  if (ml.size(2) > most_paired) parts.push_back(share(ml, totals - ml));
  for (const int64_t axis : {1, 2}) {
    for (int64_t gap = 1; gap < ml.size(axis) && ml.size(axis) <= most_paired; ++gap)
      parts.push_back(share(ml.slice(axis, 0, -gap), ml.slice(axis, gap)));
  }
  for (at::Tensor& part : parts) part = part.flatten(1);
  return at::cat(parts, 1);
}

}  // namespace mri
