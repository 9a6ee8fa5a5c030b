#pragma once

#include <limits>

#include "mri/models/description.h"
#include "mri/train/options.h"
#include "mri/volumes/dataset.h"

namespace mri {

/// How one candidate's model is built, trained and run. The planner makes it, and nothing changes it.
struct ModelPlan {
  FitOptions options;  ///< with no default left open
  ModelDescription model;
  bool on_features = false;  ///< a frozen encoder sees the same slices in every epoch, so it runs just once
  bool resident = false;     ///< as LoaderOptions::resident
  bool graph = false;        ///< full packs are to be replayed
  int64_t slices_at_once = std::numeric_limits<int64_t>::max();  ///< as Model's
  double seconds_between_saves = 0;  ///< an epoch that ends sooner after the last checkpoint gets none

  [[nodiscard]] BuildOptions build() const { return build_options(options.model, options.learning.seed); }
};

/// One for each model of a run: its fold, or nothing for a run without folds.
std::vector<std::optional<int>> folds_to_train(const Manifest& manifest);
/// As the model of one fold sees it.
Dataset with_fold_held_out(Dataset dataset, std::optional<int> fold);
/// Those in `train` and `valid`.
std::vector<int> exams_in_use(const Manifest& manifest);

}  // namespace mri
