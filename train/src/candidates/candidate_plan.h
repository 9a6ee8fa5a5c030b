#pragma once

#include "train/src/step/model_plan.h"

namespace mri {

inline constexpr const char* ridge_name = "ridge";
inline constexpr const char* network_name = "network";
inline constexpr const char* masks_name = "masks";

/// How a MaskDecoder learns.
inline constexpr int64_t decoder_steps_an_epoch = 100, decoder_slices_a_step = 16;

struct CandidatePlan : ModelPlan {
  std::string name;  ///< one of those names, or a registered one
};

/// All that a run decides. Several candidates make a blend, with the ridge head first.
struct RunPlan {
  FitOptions options;  ///< with no default left open, as config.toml records them
  std::vector<CandidatePlan> candidates = {};
  ModelDescription model = {};  ///< of each fold's weights
};

/// Their products take 8 bytes for each pair.
inline constexpr int most_exams_for_ridge = 15'000;

/// Into how many parts a blend of so many networks divides the training patients. Each network goes without one.
inline int withheld_parts(int networks) { return networks == 1 ? 6 : networks; }

/// The names that register_candidate() has been given.
std::vector<std::string> registered_candidates();

}  // namespace mri
