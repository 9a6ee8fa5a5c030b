#pragma once

#include "batching/internal/batch_fields.h"

namespace mri {

/// All of a batch but its pixels, as views of two tensors, so that it reaches the device in two copies.
class BatchTables {
 public:
  /// Uninitialised, on the host. `real_slices` of the shape's slices are not blank.
  BatchTables(const BatchShape& shape, int64_t real_slices, at::Device destination);

  [[nodiscard]] BatchTables on(at::Device device) const;

  Batch batch = {};
  /// What rendering needs for each channel of each slice: its row in the store, and its SliceTransform.
  at::Tensor rows, transforms;

 private:
  struct Part {
    at::Tensor* view;
    std::vector<int64_t> sizes;
  };
  std::vector<Part> parts(BatchField::Holds holds);
  void make_views();

  BatchShape shape_;
  at::Tensor indices_, numbers_;
};

}  // namespace mri
