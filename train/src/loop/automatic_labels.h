#pragma once

// What --preset auto chooses for a run without masks. None of it looks at a target.

#include "train/src/loop/fingerprint.h"
#include "train/src/loop/timing.h"
#include "train/src/options/open_options.h"

namespace mri {

/// What needs no data, for options as they were asked for.
FitOptions with_recipe_for_labels(FitOptions asked, const OpenOptions& open, bool may_fit_ridge);

/// Chooses the encoder and a blend's members, or a ridge head alone, for `seconds` of work on slices that have `side`
/// pixels as scanned. Returns the side that there is time for.
double choose_networks(const Dataset& probe, const Fingerprint& found, double side, double seconds, FitOptions& options,
                       const OpenOptions& open, const Hardware& hardware);

/// From what one network takes on all training exams to what those of a blend take, and the seconds that the blend
/// needs besides. It computes the frozen features, which stay in the cache.
std::pair<EpochCost, double> time_a_blend(const Dataset& dataset, const RunPlan& plan, const EpochCost& one, Log& log);

/// Leaves a blend just its ridge head, unless the user asked for something of its networks. Returns whether it did.
bool drop_networks(FitOptions& options, const OpenOptions& open, int processes);

}  // namespace mri
