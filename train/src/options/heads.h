#pragma once

// What follows from LearningOptions::head.

#include "mri/train/options.h"

namespace mri {

/// Those that mean nothing to a ridge.
inline const std::vector<std::string> options_of_steps = {
    "epochs",    "optimizer", "lr",       "lr-scheduler", "gamma",      "lr-step",      "warmup",      "weight-decay",
    "clip-norm", "ema",       "patience", "keep",         "accumulate", "train-slices", "drop-series", "dropout"};

inline bool takes_steps(const LearningOptions& learning) { return learning.head != Head::ridge; }

/// Whether small decoders segment a frozen encoder's maps, and a ridge head sees what they find.
inline bool measures_masks(const FitOptions& options) {
  return options.data.with_masks && options.learning.head == Head::ridge;
}

/// Those of them that mean nothing to this run. Decoders have epochs.
inline std::vector<std::string> unused_options_of_steps(const FitOptions& options) {
  if (takes_steps(options.learning)) return {};
  return {options_of_steps.begin() + (measures_masks(options) ? 1 : 0), options_of_steps.end()};
}

/// Whether the run is one network, whose epochs are the run's own. Only such a run can be extended.
inline bool is_lone_network(const LearningOptions& learning) { return learning.head == Head::trained; }

inline bool keeps_best_epoch(const LearningOptions& learning) {
  return is_lone_network(learning) && learning.keep != Keep::last;
}

/// Whether the validation exams decide which epoch is kept, or when training stops.
inline bool validation_chooses_epoch(const LearningOptions& learning) {
  return (keeps_best_epoch(learning) && learning.epochs > 1) || learning.patience > 0;
}

}  // namespace mri
