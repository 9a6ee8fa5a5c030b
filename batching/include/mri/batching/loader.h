#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "mri/base/log.h"
#include "mri/batching/augment.h"
#include "mri/batching/batch.h"
#include "mri/batching/plan.h"
#include "mri/volumes/dataset.h"

namespace mri {

struct LoaderOptions {
  PlanOptions plan = {};
  AugmentOptions augment = {};
  SamplingOptions sampling = {};
  /// Three channels: each slice between its neighbours. At the edge of a stack, it stands in for the missing one.
  bool adjacent = false;
  /// Off, for evaluation: no augmentation or sampling, and the same plan in every epoch.
  bool training = true;
  uint64_t seed = 0;
  at::Device device = at::kCPU;
  at::ScalarType precision = at::kFloat;
  /// Copy all stacks to the device once, instead of each step's from the cache.
  bool resident = false;
  /// Bring nearly full packs to exactly the slice budget, by repeating slices in the discarded stack.
  bool fixed_shape = false;
  int workers = 2;  ///< threads that read ahead; their number never changes a batch
  /// Of several processes, each takes the packs whose number, divided by `ranks`, leaves its `rank`.
  int rank = 0;
  int ranks = 1;
  /// Where to begin, for a run that resumes. Epochs count from 1 and packs from 0.
  int first_epoch = 1;
  int first_pack = 0;
  /// [slices, width] on the device, for all slices of the Dataset in its order. A batch's `slices` are then rows of
  /// this.
  at::Tensor features = {};
  /// Fill every pack up to the next eighth of the slice budget, so that a GPU meets few shapes. Not for live BatchNorm,
  /// which would see that much filler.
  bool few_shapes = false;
  /// With `fixed_shape`, the share of a pack that may be filler. Live BatchNorm sees it.
  double most_filler = 0.03;
};

/// Yields the batches of epoch after epoch. Its threads live as long as it does, and read on past an epoch's end.
class Loader {
 public:
  /// `exams` are indices into `dataset`, which must outlive the loader.
  Loader(const Dataset& dataset, std::vector<int> exams, const LoaderOptions& options, Log& log);
  ~Loader();
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  /// The next batch, or nothing once at the end of each epoch. It reads nothing back from the device, and rethrows
  /// what a thread threw. `lap` is called after each stage: "read", "copy" and "augment".
  std::optional<Batch> next(const std::function<void(std::string_view)>& lap = {});

  /// The packs of an epoch, for all ranks, as indices into the Dataset.
  [[nodiscard]] Plan plan(int epoch) const;
  [[nodiscard]] const Planner& planner() const;
  [[nodiscard]] const std::vector<int>& exams() const;
  /// How long next() has waited for the threads, in all.
  [[nodiscard]] double seconds_waited() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mri
