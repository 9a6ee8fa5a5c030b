#pragma once

// Trying a step without leaving a trace.

#include <ATen/core/Generator.h>

#include "batching/internal/batch_fields.h"
#include "train/src/step/hardware.h"

namespace mri {

/// Copies tensors and the state of libtorch's random generators, on the host and on the tensors' device. It writes
/// them back on restore() and when it ends.
class Snapshot {
 public:
  explicit Snapshot(std::vector<at::Tensor> tensors);
  ~Snapshot() noexcept(false);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  void restore() const;

 private:
  std::vector<at::Tensor> tensors_, copies_;
  std::vector<std::pair<at::Generator, at::Tensor>> generators_;
};

/// Of a trial batch for the training exams of `dataset`, with one slot and no slices yet.
BatchShape trial_shape(const Dataset& dataset, const FitOptions& options);

/// A packed batch of noise. It draws on no shared random state.
Batch trial_batch(const BatchShape& shape, const Hardware& hardware, uint64_t seed);

/// Whether two results differ by at most that share of the expected one. Never if either is not finite.
bool is_close(const at::Tensor& actual, const at::Tensor& expected, double tolerance);

}  // namespace mri
