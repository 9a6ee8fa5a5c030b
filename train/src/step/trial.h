#pragma once

// Trying a step without leaving a trace.

#include "train/src/hardware.h"

namespace mri {

/// Copies tensors, and writes the copies back on restore() and when it ends.
class Snapshot {
 public:
  explicit Snapshot(std::vector<at::Tensor> tensors);
  ~Snapshot() noexcept(false);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  void restore() const;

 private:
  std::vector<at::Tensor> tensors_, copies_;
};

struct BatchShape {
  int64_t slices, size, slots, series, labels;
  int64_t channels = 1;
  bool masks = false;
};

/// A packed batch of noise. It draws on no shared random state.
Batch trial_batch(const BatchShape& shape, const Hardware& hardware, uint64_t seed);

}  // namespace mri
