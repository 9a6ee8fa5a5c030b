#include "train/src/inference/scores.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <cmath>

#include "train/src/inference/thresholds.h"
#include "train/src/statistics/caveats.h"
#include "train/src/statistics/conformal.h"
#include "train/src/targets/outcomes_task.h"
#include "train/src/targets/targets.h"
#include "volumes/internal/layouts/covariates.h"
#include "volumes/internal/layouts/targets.h"

namespace mri {
namespace {

// Adds one of `models` to their mean.
void add_outcomes(const std::vector<Numbers>& own, size_t models, std::vector<Numbers>& mean) {
  mean.resize(own.size());
  for (size_t outcome = 0; outcome < own.size(); ++outcome) {
    mean[outcome].resize(own[outcome].size());
    for (size_t part = 0; part < own[outcome].size(); ++part)
      mean[outcome][part] += own[outcome][part] / static_cast<double>(models);
  }
}

}  // namespace

Manifest manifest_of(const FitOptions& trained) {
  const std::vector<Target> targets = learned_targets(trained);
  return {trained.data.series,
          labels_of(targets),
          {},
          targets,
          {},
          outcomes_in(trained.data),
          declared_covariates(trained.data)};
}

Scorer::Scorer(const LoadedRun& run, Log& log) {
  const Manifest learned = manifest_of(run.trained());
  for (const SavedModel& saved : run.models) {
    calibrations_.push_back(read_calibration(saved.metadata, {.labels = learned.labels, .targets = learned.targets}));
    outcomes_.push_back(read_outcomes(saved.metadata, learned.outcomes.size()));
  }
  thresholds_ =
      thresholds_for(run.path, calibrations_, learned.labels, run.options.thresholds, run.models.front().metadata, log);
}

Predictions Scorer::decode(const NewExams& exams, const at::Tensor& logits, const std::vector<int>& order,
                           Log& log) const {
  const Manifest& manifest = exams.dataset.manifest;
  const size_t labels = manifest.labels.size(), models = calibrations_.size();
  const std::vector zeros(manifest.exams.size(), std::vector<double>(labels));
  Predictions predictions{manifest.labels,
                          manifest.exams,
                          zeros,
                          zeros,
                          manifest.groups,
                          thresholds_,
                          explain_notes(manifest.exams, exams.notes),
                          manifest.targets,
                          {},
                          exams.notes,
                          manifest.outcomes};
  if (!manifest.outcomes.empty()) predictions.predicted.resize(manifest.exams.size());
  for (Exam& exam : predictions.exams) exam.fold = models == 1 ? std::optional(0) : std::nullopt;

  const at::Tensor on_host = logits.cpu().to(at::kDouble);
  const double* row = on_host.const_data_ptr<double>();
  std::vector<Numbers> errors(manifest.outcomes.size());
  for (size_t model = 0; model < models; ++model) {
    const auto& [constants, own_errors] = outcomes_[model];
    for (size_t outcome = 0; outcome < errors.size(); ++outcome)
      std::ranges::copy(own_errors[outcome], std::back_inserter(errors[outcome]));
    for (const int exam : order) {
      Numbers own(row, row + logits.size(2));
      row += own.size();
      if (!std::ranges::all_of(own, [](double logit) { return std::isfinite(logit); }))
        throw Error(fmt::format("The logit of exam {} is not finite. Try --precision fp32.", manifest.exams[exam].id));
      if (!constants.empty())
        add_outcomes(decode_outcomes(manifest, own, constants), models, predictions.predicted[exam]);
      own.resize(labels);
      const Numbers probabilities = calibrations_[model].calibration.probabilities_of(own);
      for (size_t label = 0; label < labels; ++label) {
        predictions.logits[exam][label] += own[label] / static_cast<double>(models);
        predictions.probabilities[exam][label] += probabilities[label] / static_cast<double>(models);
      }
    }
  }
  add_intervals(predictions, std::move(errors));
  for (const std::string& reason : explain_empty_cells(predictions)) log.warn(reason);
  return predictions;
}

}  // namespace mri
