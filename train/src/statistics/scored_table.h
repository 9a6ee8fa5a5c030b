#pragma once

#include "train/src/statistics/blocks.h"
#include "train/src/statistics/calibration.h"
#include "train/src/statistics/ranking.h"

namespace mri {

/// By value of one of Predictions::groups.
std::map<std::string, std::vector<int>> rows_by_group(const Predictions& table, size_t group);

/// By exam, then by label: the logits of each fold, calibrated on the exams outside it. A lone fold has only its own.
std::vector<std::vector<double>> calibrated_outside_folds(const Predictions& table);

/// A table as every figure sees it. No exam's label has a say in its own fold's probabilities, thresholds or order.
/// Where a table of one fold was calibrated on itself, as a run's is, blocks of patients take the place of folds.
class ScoredTable {
 public:
  /// `table` must outlive this. Throws if an exam has a truth and no prediction.
  explicit ScoredTable(const Predictions& table);

  [[nodiscard]] const Predictions& given() const { return given_; }
  [[nodiscard]] const std::vector<ClassLabels>& classes() const { return classes_; }
  [[nodiscard]] bool has_folds() const { return fold_count_ > 1; }
  [[nodiscard]] bool is_cross_fitted() const { return cross_fitted_; }
  /// Whether the table's own probabilities differ from those that are scored.
  [[nodiscard]] bool replaced_probabilities() const;
  /// Whether no fold has both classes, so that the label's exams are compared across folds.
  [[nodiscard]] bool is_pooled(size_t label) const { return pooled_[label]; }

  /// From 0.
  [[nodiscard]] int fold(int row) const { return folds_[row]; }
  [[nodiscard]] int patient(int row) const { return patients_[row]; }
  [[nodiscard]] const std::vector<std::vector<double>>& probabilities() const {
    return recalibrated_.empty() ? given_.probabilities : recalibrated_;
  }
  /// By label, for exams that are not in the table.
  [[nodiscard]] const std::vector<std::optional<double>>& thresholds() const { return thresholds_; }
  /// The one that this exam is called by.
  [[nodiscard]] std::optional<double> threshold(int row, size_t label) const;
  [[nodiscard]] size_t called_class(int row, const ClassLabels& classes) const;
  /// Whether the label is a class without a threshold, whose calls are those of called_class().
  [[nodiscard]] bool follows_class(size_t label) const { return followed_[label].has_value(); }
  /// Whether the exam is called positive. Nothing if the label needs a threshold and has none.
  [[nodiscard]] std::optional<bool> call(int row, size_t label) const;

  [[nodiscard]] Ranking ranking(size_t label, const std::vector<int>& rows) const;
  [[nodiscard]] Ranking ranking(size_t label) const { return ranking(label, every_row(given_)); }

 private:
  void choose_scores();
  void cross_fit();
  /// `trial` is room for the probabilities of all exams.
  void cross_fit(const TargetLabels& target, const std::vector<Block>& blocks, std::vector<std::vector<double>>& trial);

  const Predictions& given_;
  std::vector<ClassLabels> classes_;
  int fold_count_ = 0;
  bool cross_fitted_ = false;
  std::vector<int> folds_, patients_;
  std::vector<bool> by_logit_, recalibrates_, pooled_;  // by label
  std::vector<std::vector<double>> recalibrated_;       // empty if no label is
  std::vector<std::optional<double>> thresholds_;
  std::vector<std::optional<size_t>> followed_;  // by label, its target among classes_
  // By label, then by exam. Empty if thresholds_ serve all exams.
  std::vector<std::vector<std::optional<double>>> own_thresholds_;
};

}  // namespace mri
