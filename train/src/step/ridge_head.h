#pragma once

// Head::ridge and Head::blend. Each function sees the training exams alone. `features` are as LoaderOptions::features.

#include "mri/models/classifier.h"
#include "train/src/step/run_plan.h"

namespace mri {

/// Their products take 8 bytes for each pair.
inline constexpr size_t most_exams_for_ridge = 15'000;

/// Sets the head and the output layer of `model`, which is on the host, and a Blend's weight for its other networks.
void fit_ridge_head(Classifier& model, const Dataset& dataset, const RunPlan& plan, const at::Tensor& features,
                    Log& log);

/// Whether the side of the slices on which things lie tells any target, so that a horizontal flip would mislead.
bool sides_tell_targets(const Dataset& dataset, const RunPlan& plan, const at::Tensor& features);

/// For each network of a blend, the training exams that it must not see, in order.
std::vector<std::vector<int>> withheld_exams(const Dataset& dataset, int members);
/// The share of the training patients that is withheld from one of them.
inline double withheld_share(int members) { return 1.0 / (members == 1 ? 6 : members); }

/// Of `exams`, as fit_ridge() takes them.
std::vector<int> patients_of(const Dataset& dataset, const std::vector<int>& exams);

}  // namespace mri
