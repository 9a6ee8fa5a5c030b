#pragma once

#include <vector>

#include "batching/internal/slice_store.h"

namespace mri {

/// A batch before it goes to the device. Its tables share two tensors, so that they take two copies.
struct HostBatch {
  at::Tensor integers;  ///< rows of the store, owners, offsets, depths, unpadded
  at::Tensor reals;     ///< transforms, labels, weights
  StoredRows staged;    ///< undefined when all slices are resident
  std::vector<int> exams;
  int64_t slices = 0;
  int64_t real_slices = 0;
  bool padded = false;
};

/// Lays out packs as batches: end to end, or with every stack padded to the longest.
class Collator {
 public:
  /// All but `exams` must outlive it.
  Collator(const Dataset& dataset, const std::vector<int>& exams, const Planner& planner, const LoaderOptions& options);

  /// `pack` holds indices into the Dataset. Safe on several threads. It calls no parallel libtorch operation, which
  /// would start a second pool.
  [[nodiscard]] HostBatch collate(const Pack& pack, int epoch) const;

  /// A batch whose tables are on the device, and what rendering its slices needs: a row and a transform a channel.
  struct Uploaded {
    Batch batch;
    StoredRows voxels;
    at::Tensor rows, transforms;
  };
  [[nodiscard]] Uploaded upload(HostBatch host) const;

  [[nodiscard]] const SliceStore& store() const { return store_; }

 private:
  [[nodiscard]] int64_t with_filler(int64_t slices) const;

  const Dataset& dataset_;
  const Planner& planner_;
  const LoaderOptions& options_;
  int64_t series_;
  int64_t labels_;
  int64_t channels_;
  SliceStore store_;
  int64_t all_slices_ = 0;
};

}  // namespace mri
