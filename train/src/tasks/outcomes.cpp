#include "train/src/tasks/outcomes.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "train/src/statistics/figures.h"
#include "train/src/tasks/classification.h"
#include "train/src/tasks/outcome_metadata.h"
#include "volumes/internal/layouts/folds.h"

namespace mri {
namespace {

// By outcome, from the training exams outside `fold`.
std::vector<Numbers> fit_constants(const Manifest& manifest, std::optional<int> fold) {
  std::vector<Numbers> constants;
  for (const Outcome& outcome : manifest.outcomes) {
    std::vector<Numbers> truths;
    for (const Exam& exam : manifest.exams) {
      if (exam.split != Split::train || (fold && exam.fold == fold)) continue;
      if (std::optional<Numbers> truth = truth_of(exam, manifest.outcomes, constants.size())) truths.push_back(*truth);
    }
    if (truths.empty()) throw Error(fmt::format("No training exam has a value for \"{}\".", outcome.name()));
    constants.push_back(target_kinds().at(outcome.kind).fit_constants(truths));
  }
  return constants;
}

class WithOutcomes : public Classification {
 public:
  WithOutcomes(const Manifest& manifest, const FitOptions& options, at::Device device)
      : Classification(manifest, options, device),
        labels_(std::ssize(manifest.labels)),
        constants_(fit_constants(manifest, {})) {
    for (const Outcome& outcome : manifest.outcomes) kinds_.push_back(&target_kinds().at(outcome.kind));
    for (const int fold : folds_of(manifest)) {
      // With two folds and one held out, the other has no training exams outside it, and is in no table.
      const auto trains = [&](const Exam& exam) { return exam.split == Split::train && exam.fold != fold; };
      if (std::ranges::any_of(manifest.exams, trains)) constants_of_fold_[fold] = fit_constants(manifest, fold);
    }
  }

  [[nodiscard]] ScoreNames names() const override {
    ScoreNames names = Classification::names();
    for (const Outcome& outcome : manifest().outcomes) {
      names.metrics.push_back(target_kinds().at(outcome.kind).metric);
      names.labels.push_back(outcome.name());
    }
    return names;
  }

  [[nodiscard]] at::Tensor loss(const at::Tensor& outputs, const Batch& batch) const override {
    at::Tensor sum = Classification::loss(outputs.narrow(1, 0, labels_), batch);
    int64_t output = labels_;
    int64_t value = 0;
    for (size_t outcome = 0; outcome < kinds_.size(); ++outcome) {
      const TargetKind& kind = *kinds_[outcome];
      const at::Tensor truths = batch.values.narrow(1, value, std::ssize(kind.truth_columns));
      const at::Tensor losses =
          kind.loss(outputs.narrow(1, output, kind.outputs), truths.nan_to_num(0), constants_[outcome]);
      sum = sum + (losses * batch.weights).masked_fill(truths.isnan().any(1), 0).sum();
      output += kind.outputs;
      value += truths.size(1);
    }
    return sum;
  }

  [[nodiscard]] int64_t loss_terms(const Exam& exam) const override {
    int64_t terms = Classification::loss_terms(exam);
    for (size_t outcome = 0; outcome < kinds_.size(); ++outcome)
      terms += truth_of(exam, manifest().outcomes, outcome) ? 1 : 0;
    return terms;
  }

  [[nodiscard]] int64_t most_loss_terms() const override {
    return Classification::most_loss_terms() + std::ssize(kinds_);
  }

  [[nodiscard]] int64_t row_width() const override {
    int64_t width = labels_;
    for (const TargetKind* kind : kinds_) width += kind->outputs;
    return width;
  }

  [[nodiscard]] Scores scores(const at::Tensor& rows, const at::Tensor& labels,
                              const ExamRows& on_host) const override {
    Scores scores = labels_ > 0 ? Classification::scores(rows.narrow(1, 0, labels_), labels, on_host) : Scores();
    Predictions table{.labels = {}, .outcomes = manifest().outcomes};
    for (const auto& [exam, row] : on_host) {
      table.exams.push_back(manifest().exams[exam]);
      table.exams.back().fold.reset();  // One model scored them all.
      table.predicted.push_back(decode_outcomes(manifest(), row, constants_));
    }
    for (const OutcomeScore& score : score_outcomes(table, every_row(table)))
      scores.push_back(score.figures.at(0).estimate.value);
    return scores;
  }

  [[nodiscard]] Scores merits(Scores scores) const override {
    for (size_t outcome = 0; outcome < kinds_.size(); ++outcome) {
      std::optional<double>& score = scores[labels_ + outcome];
      if (score) score = kinds_[outcome]->merit(*score, constants_[outcome]);
    }
    return scores;
  }

  [[nodiscard]] std::map<std::string, std::string> metadata(const ExamRows& validation) const override {
    std::map<std::string, std::string> metadata = Classification::metadata(validation);
    metadata.merge(format_constants(constants_));
    return metadata;
  }

 private:
  // An exam's outputs mean what its own fold's model took them to.
  [[nodiscard]] Predictions predictions_of(const ExamRows& rows) const override {
    Predictions predictions = Classification::predictions_of(rows);
    predictions.outcomes = manifest().outcomes;
    for (const auto& [exam, row] : rows) {
      const std::optional<int> fold = manifest().exams[exam].fold;
      predictions.predicted.push_back(
          decode_outcomes(manifest(), row, fold ? constants_of_fold_.at(*fold) : constants_));
    }
    return predictions;
  }

  int64_t labels_;
  std::vector<const TargetKind*> kinds_;
  std::vector<Numbers> constants_;
  std::map<int, std::vector<Numbers>> constants_of_fold_;
};

}  // namespace

std::unique_ptr<Task> make_outcomes_task(const Manifest& manifest, const FitOptions& options, at::Device device) {
  return std::make_unique<WithOutcomes>(manifest, options, device);
}

std::vector<Numbers> decode_outcomes(const Manifest& manifest, const Numbers& outputs,
                                     const std::vector<Numbers>& constants) {
  std::vector<Numbers> predicted;
  auto first = outputs.begin() + std::ssize(manifest.labels);
  for (const Outcome& outcome : manifest.outcomes) {
    const TargetKind& kind = target_kinds().at(outcome.kind);
    predicted.push_back(kind.decode({first, first + kind.outputs}, constants.at(predicted.size())));
    first += kind.outputs;
  }
  return predicted;
}

}  // namespace mri
