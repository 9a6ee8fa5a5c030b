#include "train/src/targets/targets.h"

#include "mri/train/target_kinds.h"
#include "train/src/options/defaults.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {

TableNames table_names(const FitOptions& options) {
  if (options.data.segment) return {nullptr, "predictions.csv"};
  return {"predictions.csv", options.data.with_masks ? "masks.csv" : nullptr};
}

TrainingTraits traits_of(const FitOptions& options) {
  if (!options.data.has_masks()) return {};
  // An amount needs the whole scan, so a run with labels takes no slabs. Filler repeats a step's own slices, so any
  // live BatchNorm sees much the same.
  return {1000, options.data.segment, options.data.segment && resolved_encoder(options) == "resunet", 0.7};
}

std::vector<const Targets*> targets_of(const FitOptions& options) {
  if (options.data.segment) return {&mask_targets()};
  if (options.data.with_masks) return {&label_targets(), &outcome_targets(), &mask_targets()};
  return {&label_targets(), &outcome_targets()};
}

std::vector<Target> learned_targets(const FitOptions& options) {
  return options.data.segment ? std::vector<Target>() : declared_targets(options.data);
}

bool is_anything_known(const Dataset& dataset, const std::vector<int>& exams) {
  return !dataset.stack_masks.empty() ||
         std::ranges::any_of(exams, [&](int exam) { return has_any_truth(dataset.manifest.exams[exam]); });
}

}  // namespace mri
