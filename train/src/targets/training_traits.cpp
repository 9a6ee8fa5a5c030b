#include "train/src/options/defaults.h"
#include "train/src/targets/targets.h"

namespace mri {

TrainingTraits traits_of(const FitOptions& options) {
  if (!options.data.has_masks()) return {};
  // An amount needs the whole scan, so a run with labels takes no slabs. Filler repeats a step's own slices, so any
  // live BatchNorm sees much the same.
  return {1000, options.data.segment, options.data.segment && resolved_encoder(options) == "resunet", 0.7};
}

}  // namespace mri
