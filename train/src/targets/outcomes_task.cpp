#include "train/src/targets/outcomes_task.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "train/internal/targets/outcome_metadata.h"
#include "train/src/statistics/caveats.h"
#include "train/src/statistics/conformal.h"
#include "train/src/targets/labels_task.h"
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
    try {
      constants.push_back(target_kinds().at(outcome.kind).fit_constants(truths));
    } catch (const Error& error) {
      throw Error(fmt::format("The training exams of \"{}\"{} {}", outcome.name(),
                              fold ? fmt::format(", outside fold {},", *fold) : "", error.what()));
    }
  }
  return constants;
}

// [exams, 3, outputs] for one outcome: each Goal's target, weight and offset. An unknown truth has no weight.
at::Tensor goals_for(const Manifest& manifest, size_t outcome, const Numbers& constants) {
  const TargetKind& kind = target_kinds().at(manifest.outcomes[outcome].kind);
  std::vector<float> table;
  for (const Exam& exam : manifest.exams) {
    const std::optional<Numbers> truth = truth_of(exam, manifest.outcomes, outcome);
    const std::vector<Goal> goals = truth ? kind.goals(*truth, constants) : std::vector<Goal>(kind.outputs, {0, 0});
    for (const auto part : {&Goal::target, &Goal::weight, &Goal::offset}) {
      for (const Goal& goal : goals) table.push_back(static_cast<float>(goal.*part));
    }
  }
  return at::tensor(table).view({-1, 3, kind.outputs});
}

class WithOutcomes : public Classification {
 public:
  WithOutcomes(const Dataset& dataset, const FitOptions& options, at::Device device)
      : Classification(dataset, options, device),
        labels_(std::ssize(dataset.manifest.labels)),
        constants_(fit_constants(dataset.manifest, {})) {
    const Manifest& manifest = dataset.manifest;
    for (const Outcome& outcome : manifest.outcomes) {
      goals_.push_back(goals_for(manifest, kinds_.size(), constants_[kinds_.size()]).to(device));
      kinds_.push_back(&target_kinds().at(outcome.kind));
    }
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
    for (size_t outcome = 0; outcome < kinds_.size(); ++outcome) {
      const double value = kinds_[outcome]->headline(outcome_cases(table, outcome, every_row(table))).value;
      scores.push_back(std::isnan(value) ? std::nullopt : std::optional(value));
    }
    return scores;
  }

  [[nodiscard]] Scores to_maximise(Scores scores) const override {
    for (size_t outcome = 0; outcome < kinds_.size(); ++outcome) {
      std::optional<double>& score = scores[labels_ + outcome];
      if (score) score = kinds_[outcome]->to_maximise(*score, constants_[outcome]);
    }
    return scores;
  }

  [[nodiscard]] std::map<std::string, std::string> metadata(const ExamRows& validation) const override {
    std::map<std::string, std::string> metadata = Classification::metadata(validation);
    metadata.merge(format_outcomes({constants_, absolute_errors(predictions_of(validation))}));
    return metadata;
  }

  [[nodiscard]] std::vector<std::string> explain_empty_cells(const ExamRows& validation) const override {
    return mri::explain_empty_cells(predictions_of(validation));
  }

 private:
  [[nodiscard]] at::Tensor further_loss(const Outputs& outputs, const Batch& batch) const override {
    std::vector<at::Tensor> losses;
    int64_t first = labels_;
    for (const TargetKind* kind : kinds_) {
      const std::vector<at::Tensor> goals = goals_[losses.size()].index_select(0, batch.exam_indices).unbind(1);
      const at::Tensor own =
          outputs.logits.narrow(1, std::exchange(first, first + kind->outputs), kind->outputs) + goals[2];
      losses.push_back(goals[1] * (kind->loss == OutputLoss::huber ? at::huber_loss(own, goals[0], at::Reduction::None)
                                                                   : at::softplus(own) - goals[0] * own));
    }
    return at::cat(losses, 1).sum(1);
  }

  // An exam's outputs mean what its own fold's model took them to.
  [[nodiscard]] Predictions predictions_of(const ExamRows& rows) const override {
    Predictions predictions = Classification::predictions_of(rows);
    predictions.outcomes = manifest().outcomes;
    for (const auto& [exam, row] : rows) {
      const std::optional<int> fold = manifest().exams[exam].fold;
      predictions.predicted.push_back(
          decode_outcomes(manifest(), row, fold ? constants_of_fold_.at(*fold) : constants_));
    }
    add_intervals_from_peers(predictions);
    return predictions;
  }

  int64_t labels_;
  std::vector<const TargetKind*> kinds_;
  std::vector<at::Tensor> goals_;
  std::vector<Numbers> constants_;
  std::map<int, std::vector<Numbers>> constants_of_fold_;
};

}  // namespace

std::unique_ptr<Task> make_outcomes_task(const Dataset& dataset, const FitOptions& options, at::Device device) {
  return std::make_unique<WithOutcomes>(dataset, options, device);
}

std::vector<Numbers> decode_outcomes(const Manifest& manifest, const Numbers& outputs,
                                     const std::vector<Numbers>& constants) {
  std::vector<Numbers> predicted;
  auto first = outputs.begin() + std::ssize(manifest.labels);
  for (const Outcome& outcome : manifest.outcomes) {
    const TargetKind& kind = target_kinds().at(outcome.kind);
    predicted.push_back(kind.decode({first, first + kind.outputs}, constants.at(predicted.size()), outcome.times));
    first += kind.outputs;
  }
  return predicted;
}

}  // namespace mri
