#pragma once

#include <vector>

#include "mri/batching/loader.h"

namespace mri {

/// Cached slices as stored, one a row.
struct StoredRows {
  at::Tensor slices;  ///< [rows, size, size] uint8 or int16
  at::Tensor masks;   ///< likewise, uint8 classes; undefined without masks
};

/// Where a loader's slices come from: all on the device, or staged from the cache for each step.
class SliceStore {
 public:
  SliceStore(const Dataset& dataset, const std::vector<int>& exams, const LoaderOptions& options);

  /// Whether each step must stage its slices.
  [[nodiscard]] bool streams() const { return first_rows_.empty(); }
  /// Host memory for stage().
  [[nodiscard]] StoredRows staging(int64_t rows) const;
  void stage(int exam, int64_t series, const StoredRows& target, int64_t first_row) const;

  /// Unless it streams.
  [[nodiscard]] const StoredRows& resident() const { return resident_; }
  [[nodiscard]] int64_t resident_row(int exam, int64_t series) const { return first_rows_[exam][series]; }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] at::TensorOptions options() const { return at::TensorOptions(device_).dtype(stored_); }

 private:
  int64_t number_rows(const std::vector<int>& exams);

  const Dataset& dataset_;
  at::Device device_;
  at::ScalarType stored_;
  int size_;
  StoredRows resident_;
  std::vector<std::vector<int64_t>> first_rows_;  // by exam, then by series
};

/// Also for a data set that a program made with just Dataset::masks.
StackMask mask_of(const Dataset& dataset, int exam, int64_t series);

/// [depth, size, size] float32 on the host, with 0 for black and 1 for white.
at::Tensor greys_of(const CachedStack& stack);

/// The device memory that LoaderOptions::resident takes for these exams.
int64_t resident_bytes(const Dataset& dataset, const std::vector<int>& exams);

}  // namespace mri
