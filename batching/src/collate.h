#pragma once

#include <vector>

#include "mri/batching/loader.h"

namespace mri {

/// A batch before it goes to the device. Its tables share two tensors, so that they take two copies.
struct HostBatch {
  at::Tensor integers;  ///< rows of the bank, owners, offsets, depths, unpadded
  at::Tensor reals;     ///< transforms, labels, weights
  at::Tensor bank;      ///< this batch's cached slices; undefined when all are resident
  std::vector<int> exams;
  int64_t slices = 0;
  int64_t real_slices = 0;
  bool padded = false;
  bool ends_epoch = false;
};

/// Lays out packs as batches: end to end, or with every stack padded to the longest.
class Collator {
 public:
  Collator(const Dataset& dataset, const std::vector<int>& exams, const Planner& planner, const LoaderOptions& options);

  /// Safe on several threads. It calls no parallel libtorch operation, which would start a second pool.
  [[nodiscard]] HostBatch collate(const Pack& pack, int epoch) const;

  /// A batch whose tables are on the device, and what rendering its slices needs.
  struct Uploaded {
    Batch batch;
    at::Tensor bank, rows, transforms;
  };
  [[nodiscard]] Uploaded upload(HostBatch host) const;

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] at::TensorOptions bank_options() const { return at::TensorOptions(options_.device).dtype(stored_); }

 private:
  void make_resident();
  [[nodiscard]] at::Tensor host_tensor(at::IntArrayRef shape, at::ScalarType type) const;
  [[nodiscard]] int64_t slices_with_filler(const Pack& pack) const;

  const Dataset& dataset_;
  const std::vector<int>& exams_;
  const Planner& planner_;
  LoaderOptions options_;
  int64_t series_;
  int64_t labels_;
  int size_ = 0;
  at::ScalarType stored_ = at::kByte;
  at::Tensor resident_;
  std::vector<int64_t> first_resident_row_;  // by position in exams_
};

/// The device memory that LoaderOptions::resident takes for these exams.
int64_t resident_bytes(const Dataset& dataset, const std::vector<int>& exams);

}  // namespace mri
