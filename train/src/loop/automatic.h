#pragma once

// What a new run chooses from its data and its time, where the user has not.

#include "train/src/options/open_options.h"
#include "train/src/step/run_plan.h"
#include "volumes/internal/leaks/seen_scans.h"

namespace mri {

/// How large that is on which PrepareOptions::crop_to centres the scans.
struct Organ {
  double field;  ///< the side of a square that holds it with a margin, in mm
  bool has_sizes;
};

/// For --preset auto: the plane, spacing, size, slabs, widths, batch and augmentation. Without it, just a spacing at
/// which any `organ` fills the field.
FitOptions with_geometry_chosen(const OpenDataset& open_data, FitOptions options, const OpenOptions& open,
                                const Hardware& hardware, const std::optional<Organ>& organ, Log& log);

/// With the spacing and the intensities that the data settled, and no augmentation that would change a map's values.
FitOptions with_preparation_of(const Dataset& dataset, FitOptions options, const OpenOptions& open, Log& log);

/// Refuses or warns of the flips and the rules for pieces that were asked for, where they do not suit the masks.
void check_mask_options(const Dataset& dataset, const FitOptions& options, Log& log);

/// For --preset auto, the epochs that end the run in time, of which `seconds_spent` have passed. For any residual
/// U-Net, the warm-up and the decay.
RunPlan with_schedule_chosen(const Dataset& dataset, RunPlan plan, const OpenOptions& open, double seconds_spent,
                             Log& log);

}  // namespace mri
