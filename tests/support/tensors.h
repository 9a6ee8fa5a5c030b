#pragma once

#include <ATen/ATen.h>

#include <vector>

#include "mri/batching/loader.h"

namespace mri::testing {

inline double largest_gap(const at::Tensor& first, const at::Tensor& second) {
  return (first.detach().cpu().to(at::kDouble) - second.detach().cpu().to(at::kDouble)).abs().max().item<double>();
}

inline double relative_gap(const at::Tensor& actual, const at::Tensor& expected) {
  const at::Tensor reference = expected.detach().cpu().to(at::kDouble);
  return ((actual.detach().cpu().to(at::kDouble) - reference).norm() / reference.norm()).item<double>();
}

inline at::Tensor joined(const std::vector<at::Tensor>& tensors) {
  std::vector<at::Tensor> parts;
  parts.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) parts.push_back(tensor.detach().flatten().cpu().to(at::kDouble));
  return at::cat(parts);
}

inline std::vector<Batch> next_epoch(Loader& loader) {
  std::vector<Batch> batches;
  while (std::optional<Batch> batch = loader.next()) batches.push_back(std::move(*batch));
  return batches;
}

}  // namespace mri::testing
