#include "train/src/statistics/scored_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "mri/base/error.h"
#include "train/internal/statistics/thresholds.h"
#include "train/src/statistics/caveats.h"
#include "volumes/internal/layouts/patients.h"

namespace mri {
namespace {

// How far two probabilities may differ by a table's rounding alone.
constexpr double rounded_apart = 0.01;

void check_complete(const Predictions& table) {
  for (size_t row = 0; row < table.exams.size(); ++row) {
    for (size_t label = 0; label < table.labels.size(); ++label) {
      if (!std::isnan(table.exams[row].labels.at(label)) &&
          (std::isnan(table.probabilities.at(row).at(label)) || std::isnan(table.logits.at(row).at(label))))
        throw Error(fmt::format("Exam {} has no prediction for {}.", table.exams[row].id, table.labels[label]));
    }
  }
}

bool is_calibrated(const Predictions& table, size_t label) {
  for (size_t row = 0; row < table.exams.size(); ++row) {
    if (std::abs(table.probabilities[row][label] - sigmoid(table.logits[row][label])) > rounded_apart) return true;
  }
  return false;
}

bool notes_own_calibration(const Predictions& table) {
  return std::ranges::any_of(table.notes, [](const auto& note) {
    return std::ranges::count(note.second.caveats, caveat::fitted_calibration) > 0;
  });
}

// Ours are. Another tool may give what goes into its softmax, which says little of one class by itself.
bool logits_are_log_odds(const Predictions& table, const ClassLabels& classes) {
  return std::ranges::none_of(table.logits, [&](const std::vector<double>& logits) {
    double sum = 0;
    for (const size_t label : classes.labels) sum += sigmoid(logits[label]);
    return std::abs(sum - 1) > 1e-3;
  });
}

}  // namespace

std::map<std::string, std::vector<int>> rows_by_group(const Predictions& table, size_t group) {
  std::map<std::string, std::vector<int>> rows;
  for (const int row : every_row(table)) rows[table.exams[row].groups.at(group)].push_back(row);
  return rows;
}

std::vector<std::vector<double>> calibrated_outside_folds(const Predictions& table) {
  std::vector<std::vector<double>> probabilities(table.exams.size());
  for (const Block& block : blocks_of_folds(table)) {
    const Calibration calibration = calibrate(table, block.outside.empty() ? block.inside : block.outside);
    for (const int row : block.inside) probabilities[row] = calibration.probabilities_of(table.logits[row]);
  }
  return probabilities;
}

ScoredTable::ScoredTable(const Predictions& table)
    : given_(table),
      classes_(class_labels_of(table)),
      folds_(table.exams.size()),
      patients_(number_patients(table.exams)),
      by_logit_(table.labels.size()),
      recalibrates_(table.labels.size()),
      pooled_(table.labels.size()),
      thresholds_(table.thresholds),
      followed_(table.labels.size()),
      own_thresholds_(table.labels.size()) {
  check_complete(table);
  for (const auto& [fold, rows] : rows_by_fold(table)) {
    for (const int row : rows) folds_[row] = fold_count_;
    ++fold_count_;
  }
  const std::vector<bool> follows = called_if_likeliest(table);
  for (size_t target = 0; target < classes_.size(); ++target) {
    for (const size_t label : classes_[target].labels) {
      if (follows[label]) followed_[label] = target;
    }
  }
  cross_fitted_ = has_folds() || table.from_validation || notes_own_calibration(table);
  choose_scores();
  if (cross_fitted_) cross_fit();
  if (has_folds()) {
    for (size_t label = 0; label < pooled_.size(); ++label) pooled_[label] = !ranking(label).has_pairs();
  } else if (thresholds_.empty()) {
    thresholds_ = thresholds_on(table, table.probabilities, every_row(table));
  }
}

// A table does not say which exams calibrated it. So wherever that could show, the raw logits are used.
void ScoredTable::choose_scores() {
  const bool known = given_.from_validation || !has_folds();
  for (size_t label = 0; label < by_logit_.size(); ++label)
    by_logit_[label] = recalibrates_[label] = cross_fitted_ && (known || is_calibrated(given_, label));
  for (const ClassLabels& target : classes_) {
    const bool usable = logits_are_log_odds(given_, target);
    const bool any = std::ranges::any_of(target.labels, [&](size_t label) -> bool { return recalibrates_[label]; });
    for (const size_t label : target.labels) {
      by_logit_[label] = usable;
      recalibrates_[label] = usable && any;
    }
  }
}

void ScoredTable::cross_fit(const TargetLabels& target, const std::vector<Block>& blocks,
                            std::vector<std::vector<double>>& trial) {
  for (const Block& block : blocks) {
    if (recalibrates_[target[0]]) {
      const std::vector<Line> lines = fit_lines(given_, block.outside, target);
      for (const int row : block.inside) apply_lines(lines, target, given_.logits[row], recalibrated_[row]);
      for (const int row : block.outside) apply_lines(lines, target, given_.logits[row], trial[row]);
    }
    for (const size_t label : target) {
      if (!given_.thresholds.empty() || follows_class(label)) continue;
      const std::optional<double> chosen = threshold_on(given_, trial, block.outside, label);
      own_thresholds_[label].resize(trial.size());
      for (const int row : block.inside) own_thresholds_[label][row] = chosen;
    }
  }
}

void ScoredTable::cross_fit() {
  std::vector<std::vector<double>> trial = given_.probabilities;
  if (std::ranges::count(recalibrates_, true) > 0) recalibrated_ = trial;
  const std::vector<TargetLabels> targets = labels_by_target(given_);
  if (!has_folds()) {
    for (const TargetLabels& target : targets) cross_fit(target, blocks_of_patients(given_, patients_, target), trial);
    return;
  }
  const std::vector<Block> blocks = blocks_of_folds(given_);
  for (const TargetLabels& target : targets) cross_fit(target, blocks, trial);
  if (!thresholds_.empty()) return;
  // For new exams each fold's model is calibrated on its own fold, so their threshold must be on that scale.
  for (const auto& [fold, rows] : rows_by_fold(given_)) {
    for (const TargetLabels& target : targets) {
      const auto follows = [&](size_t label) { return follows_class(label); };
      if (!recalibrates_[target[0]] || std::ranges::all_of(target, follows)) continue;
      const std::vector<Line> lines = fit_lines(given_, rows, target);
      for (const int row : rows) apply_lines(lines, target, given_.logits[row], trial[row]);
    }
  }
  thresholds_ = thresholds_on(given_, trial, every_row(given_));
}

bool ScoredTable::replaced_probabilities() const {
  for (size_t row = 0; row < recalibrated_.size(); ++row) {
    for (size_t label = 0; label < given_.labels.size(); ++label) {
      if (std::abs(recalibrated_[row][label] - given_.probabilities[row][label]) > rounded_apart) return true;
    }
  }
  return false;
}

std::optional<double> ScoredTable::threshold(int row, size_t label) const {
  return own_thresholds_[label].empty() ? thresholds_.at(label) : own_thresholds_[label][row];
}

size_t ScoredTable::called_class(int row, const ClassLabels& classes) const {
  const auto note = given_.notes.find(given_.exams[row].id);
  if (!recalibrates_[classes.labels[0]] && note != given_.notes.end()) {
    if (const auto call = note->second.classes.find(classes.target.name); call != note->second.classes.end()) {
      const std::vector<std::string>& names = classes.target.classes;
      if (const auto found = std::ranges::find(names, call->second); found != names.end()) return found - names.begin();
    }
  }
  return highest_class(classes, probabilities()[row]);
}

std::optional<bool> ScoredTable::call(int row, size_t label) const {
  if (const std::optional<size_t> target = followed_[label])
    return classes_[*target].labels[called_class(row, classes_[*target])] == label;
  const std::optional<double> from = threshold(row, label);
  return from ? std::optional(probabilities()[row][label] >= *from) : std::nullopt;
}

Ranking ScoredTable::ranking(size_t label, const std::vector<int>& rows) const {
  std::vector<Ranking::Case> cases;
  cases.reserve(rows.size());
  for (const int row : rows) {
    const float truth = given_.exams[row].labels[label];
    if (!is_positive(truth) && !is_negative(truth)) continue;
    const double logit = given_.logits[row][label];
    const double probability = probabilities()[row][label];
    cases.push_back({folds_[row],
                     {by_logit_[label] ? logit : probability, logit},
                     probability,
                     patients_[row],
                     is_positive(truth),
                     call(row, label)});
  }
  return Ranking(std::move(cases), pooled_[label]);
}

}  // namespace mri
