#include "train/src/run/origin.h"

#include "train/internal/run/layout.h"
#include "train/internal/run/results.h"
#include "train/src/run/characteristics.h"
#include "train/src/run/fairness.h"
#include "train/src/run/scan_summary.h"

namespace mri {

RunOrigin::RunOrigin(const Dataset& dataset, FitOptions options, ScanHistory first_weights, ExamNotes leaks)
    : dataset_(dataset),
      options_(std::move(options)),
      first_weights_(std::move(first_weights)),
      leaks_(std::move(leaks)),
      scans_(summarise_training_scans(dataset)),
      cohort_(format_characteristics(characterise(dataset, exams_in(dataset.manifest, Split::train)))) {
  options_.learning = learning_for(dataset, options_.learning);
}

ExamNotes RunOrigin::notes(bool all_folds) const {
  return with_caveats(leaks_, dataset_, validation_caveats(options_, all_folds));
}

ModelOrigin RunOrigin::of_model(const Dataset& part) const {
  const LearningOptions& learning = options_.learning;
  const bool steered = validation_chooses_epoch(learning) || learning.scheduler == Scheduler::plateau;
  const PrepareOptions& prepare = options_.prepare;
  ScanHistory history = {scans_seen_in(part, prepare.crop_to.empty() ? prepare : probe_of(prepare), steered)};
  history.insert(history.end(), first_weights_.begin(), first_weights_.end());
  return {{{scan_history_key, format_history(history)},
           {scan_summary_key, scans_},
           {training_cohort_key, cohort_},
           {covariate_summary_key, summarise_training_covariates(dataset_.manifest)}},
          notes(false)};
}

}  // namespace mri
