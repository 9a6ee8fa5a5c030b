#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "mri/batching/augment.h"
#include "mri/batching/batch.h"
#include "mri/batching/plan.h"
#include "mri/volumes/dataset.h"
#include "mri/volumes/log.h"

namespace mri {

struct LoaderOptions {
  PlanOptions plan = {};
  AugmentOptions augment = {};
  /// Off, for evaluation: no augmentation, and the same plan in every epoch.
  bool training = true;
  uint64_t seed = 0;
  at::Device device = at::kCPU;
  at::ScalarType precision = at::kFloat;
  /// Copy all stacks to the device once, instead of each step's from the cache.
  bool resident = false;
  /// Bring nearly full packs to exactly the slice budget, by repeating slices in the discarded stack.
  bool fixed_shape = false;
  int workers = 2;  ///< threads that read ahead; their number never changes a batch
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

  [[nodiscard]] const Planner& planner() const;
  [[nodiscard]] const std::vector<int>& exams() const;
  /// How long next() has waited for the threads, in all.
  [[nodiscard]] double seconds_waited() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mri
