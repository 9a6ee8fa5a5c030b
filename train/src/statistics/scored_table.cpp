#include "train/src/statistics/scored_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mri/base/error.h"
#include "train/internal/statistics/thresholds.h"
#include "volumes/internal/layouts/patients.h"

namespace mri {
namespace {

// More folds than this are left out together, in so many blocks, which bounds the time that leave-one-out takes.
constexpr int most_blocks = 50;
// How far two probabilities may differ by a table's rounding alone.
constexpr double rounded_apart = 0.01;

struct Block {
  std::vector<int> inside, outside;
};

std::vector<Block> blocks_of(const Predictions& table) {
  const auto folds = rows_by_fold(table);
  std::vector<Block> blocks(std::min<size_t>(folds.size(), most_blocks));
  size_t number = 0;
  for (const auto& [fold, rows] : folds) {
    for (size_t block = 0; block < blocks.size(); ++block) {
      std::vector<int>& side = block == number % most_blocks ? blocks[block].inside : blocks[block].outside;
      side.insert(side.end(), rows.begin(), rows.end());
    }
    ++number;
  }
  return blocks;
}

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

// Ours are. Another tool may give what goes into its softmax, which says little of one class by itself.
bool logits_are_log_odds(const Predictions& table, const ClassLabels& classes) {
  return std::ranges::none_of(table.logits, [&](const std::vector<double>& logits) {
    double sum = 0;
    for (const size_t label : classes.labels) sum += sigmoid(logits[label]);
    return std::abs(sum - 1) > 1e-3;
  });
}

}  // namespace

std::vector<int> every_row(const Predictions& table) {
  std::vector<int> rows(table.exams.size());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::map<std::optional<int>, std::vector<int>> rows_by_fold(const Predictions& table) {
  std::map<std::optional<int>, std::vector<int>> rows;
  for (const int row : every_row(table)) rows[table.exams[row].fold].push_back(row);
  return rows;
}

std::map<std::string, std::vector<int>> rows_by_group(const Predictions& table, size_t group) {
  std::map<std::string, std::vector<int>> rows;
  for (const int row : every_row(table)) rows[table.exams[row].groups.at(group)].push_back(row);
  return rows;
}

std::vector<std::vector<double>> calibrated_outside_folds(const Predictions& table) {
  std::vector<std::vector<double>> probabilities(table.exams.size());
  for (const Block& block : blocks_of(table)) {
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
      thresholds_(table.thresholds) {
  check_complete(table);
  for (const auto& [fold, rows] : rows_by_fold(table)) {
    for (const int row : rows) folds_[row] = fold_count_;
    ++fold_count_;
  }
  choose_scores();
  if (has_folds()) {
    fit_outside_folds();
    for (size_t label = 0; label < pooled_.size(); ++label) pooled_[label] = !ranking(label).has_pairs();
  } else if (thresholds_.empty()) {
    thresholds_ = thresholds_on(table, table.probabilities, every_row(table));
  }
}

// A table does not say which exams calibrated it. So wherever that could show, the raw logits are used.
void ScoredTable::choose_scores() {
  for (size_t label = 0; label < by_logit_.size(); ++label)
    by_logit_[label] = recalibrates_[label] = has_folds() && is_calibrated(given_, label);
  for (const ClassLabels& target : classes_) {
    const bool usable = logits_are_log_odds(given_, target);
    const bool any = std::ranges::any_of(target.labels, [&](size_t label) -> bool { return recalibrates_[label]; });
    for (const size_t label : target.labels) {
      by_logit_[label] = usable;
      recalibrates_[label] = usable && any;
    }
  }
}

std::vector<double> ScoredTable::probabilities_by(const Calibration& calibration, int row) const {
  std::vector<double> result = calibration.probabilities_of(given_.logits[row]);
  for (size_t label = 0; label < result.size(); ++label) {
    if (!recalibrates_[label]) result[label] = given_.probabilities[row][label];
  }
  return result;
}

void ScoredTable::fit_outside_folds() {
  const bool recalibrates = std::ranges::count(recalibrates_, true) > 0;
  std::vector<std::vector<double>> trial = given_.probabilities;
  if (recalibrates) recalibrated_.resize(trial.size());
  for (const Block& block : blocks_of(given_)) {
    if (recalibrates) {
      const Calibration calibration = calibrate(given_, block.outside);
      for (const int row : block.inside) recalibrated_[row] = probabilities_by(calibration, row);
      for (const int row : block.outside) trial[row] = probabilities_by(calibration, row);
    }
    if (thresholds_.empty()) block_thresholds_.push_back(thresholds_on(given_, trial, block.outside));
  }
  if (!thresholds_.empty()) return;
  // For new exams each fold's model is calibrated on its own fold, so their threshold must be on that scale.
  if (recalibrates) {
    for (const auto& [fold, rows] : rows_by_fold(given_)) {
      const Calibration calibration = calibrate(given_, rows);
      for (const int row : rows) trial[row] = probabilities_by(calibration, row);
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
  return (block_thresholds_.empty() ? thresholds_ : block_thresholds_[folds_[row] % most_blocks]).at(label);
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

Ranking ScoredTable::ranking(size_t label, const std::vector<int>& rows) const {
  std::vector<Ranking::Case> cases;
  cases.reserve(rows.size());
  for (const int row : rows) {
    const float truth = given_.exams[row].labels[label];
    if (!is_positive(truth) && !is_negative(truth)) continue;
    const double logit = given_.logits[row][label];
    const double probability = probabilities()[row][label];
    const std::optional<double> from = threshold(row, label);
    cases.push_back({folds_[row],
                     {by_logit_[label] ? logit : probability, logit},
                     probability,
                     patients_[row],
                     is_positive(truth),
                     from ? std::optional(probability >= *from) : std::nullopt});
  }
  return Ranking(std::move(cases), pooled_[label]);
}

}  // namespace mri
