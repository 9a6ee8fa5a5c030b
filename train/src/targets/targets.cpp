#include "train/src/targets/targets.h"

#include "mri/train/target_kinds.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {

TableNames table_names(const FitOptions& options) {
  if (options.data.segment) return {nullptr, "predictions.csv"};
  return {"predictions.csv", options.data.with_masks ? "masks.csv" : nullptr};
}

std::vector<const Targets*> targets_of(const FitOptions& options) {
  if (options.data.segment) return {&mask_targets()};
  if (options.data.with_masks) return {&label_targets(), &outcome_targets(), &mask_targets()};
  return {&label_targets(), &outcome_targets()};
}

Findings findings_of(const RunTables& tables, const std::vector<ModelResult>& models, Cells caveats) {
  Findings findings{std::move(caveats)};
  if (tables.exams) label_targets().report(tables, models, findings);
  if (tables.exams) outcome_targets().report(tables, models, findings);
  if (tables.masks) mask_targets().report(tables, models, findings);
  return findings;
}

std::vector<Target> learned_targets(const FitOptions& options) {
  return options.data.segment ? std::vector<Target>() : declared_targets(options.data);
}

bool is_anything_known(const Dataset& dataset, const std::vector<int>& exams) {
  return !dataset.stack_masks.empty() ||
         std::ranges::any_of(exams, [&](int exam) { return has_any_truth(dataset.manifest.exams[exam]); });
}

}  // namespace mri
