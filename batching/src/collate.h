#pragma once

#include <vector>

#include "batching/internal/slice_store.h"
#include "batching/src/batch_tables.h"
#include "batching/src/render/artefacts.h"

namespace mri {

/// A batch whose slices are still to be rendered.
struct Collated {
  BatchTables tables;
  StoredRows voxels = {};  ///< on the host: those that were staged, unless all are resident
  bool padded = false;
  std::vector<StackDraw> stacks = {};
};

/// Lays out packs as batches: end to end, or with every stack padded to the longest.
class Collator {
 public:
  /// All but `exams` must outlive it.
  Collator(const Dataset& dataset, const std::vector<int>& exams, const Planner& planner, const LoaderOptions& options);

  /// `pack` holds indices into the Dataset. Safe on several threads. It calls no parallel libtorch operation, which
  /// would start a second pool.
  [[nodiscard]] Collated collate(const Pack& pack, int epoch) const;

  /// The same on the device.
  [[nodiscard]] Collated upload(const Collated& host) const;

  [[nodiscard]] const SliceStore& store() const { return store_; }

 private:
  [[nodiscard]] int64_t with_filler(int64_t slices) const;

  // Where a stack goes in a batch.
  struct Place {
    int64_t owner, first_slice;
    int depth;  // as sampled
  };
  /// `staged` counts the rows of `host.voxels` that are in use.
  void add_stack(Collated& host, int exam, int64_t series, int epoch, const Place& place, int64_t& staged) const;

  const Dataset& dataset_;
  const Planner& planner_;
  const LoaderOptions& options_;
  SliceStore store_;
  int64_t all_slices_ = 0;
};

}  // namespace mri
